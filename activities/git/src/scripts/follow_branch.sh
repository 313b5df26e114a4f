#!/bin/sh
# Takes in what others have pushed to the branch.
set -eu
branch=$1 branch_tip=$2 last_push=$3 agent_is_told=$4

head=$(git rev-parse HEAD)
last_seen=$(git rev-parse --quiet --verify "refs/remotes/origin/$branch" || true)
git update-ref "refs/remotes/origin/$branch" "$branch_tip"
contains() { git merge-base --is-ancestor "$2" "$1" 2>/dev/null; }
if [ -n "$last_push" ] && ! contains HEAD "$last_push" && [ "$head" != "$last_seen" ] &&
    { contains "$branch_tip" "$last_push" || git diff --quiet "$last_push" HEAD -- 2>/dev/null; }; then
    # The agent has rewritten what was pushed. A merge would put both versions on the branch.
    # Its version stays in place until a refused push has explained that, unless no file differs.
    if [ "$agent_is_told" = true ] || git diff --quiet "$last_push" HEAD -- 2>/dev/null; then
        git branch --quiet --force rewritten HEAD
        git reset --quiet --keep "$branch_tip" || true
    fi
elif [ "$head" = "$last_push" ] || [ "$head" = "$last_seen" ]; then
    # All is pushed, so GitHub's branch is the truth, even if a person rewrote it.
    git reset --quiet --keep "$branch_tip" || true
elif ! contains HEAD "$branch_tip"; then
    # A conflict is left for the agent.
    git merge --quiet --no-edit "origin/$branch" >/dev/null || true
fi
