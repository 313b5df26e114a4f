#!/bin/sh
# Runs after setup. Keeps what setup made out of the agent's commits, and leaves nothing that is one item's own.
set -eu

mkdir -p .git/info
git -c core.quotePath=false ls-files --others --exclude-standard --directory --no-empty-directory |
    sed 's/[][*?\\ ]/\\&/g; s|^|/|' >.git/info/exclude.new
cat .git/info/exclude.new >>.git/info/exclude
rm .git/info/exclude.new

git update-ref --no-deref HEAD HEAD
git for-each-ref --format='delete %(refname)' refs/heads refs/remotes | git update-ref --stdin
