#!/bin/sh
# Begins to merge a stacked branch's base, with the commit that the branch built on as the merge base.
set -eu
base=$1 foundation=$2

onto=$(git rev-parse --verify "refs/remotes/origin/$base")
# An earlier try has made this merge, or has begun it.
if [ -e .git/MERGE_HEAD ] || git log --first-parent --merges --format=%P "$foundation..HEAD" | grep -q "$onto"; then
    exit 0
fi
# git's merge takes no merge base. This commit has the base's files, and makes git choose the foundation.
stand_in=$(git commit-tree -p "$foundation" -m "$base" "$onto^{tree}")
git merge --quiet --no-ff --no-commit --autostash -m "Merge $base" "$stand_in" >/dev/null || true
if [ -e .git/MERGE_HEAD ]; then
    echo "$onto" >.git/MERGE_HEAD
    # A conflict is left for the agent.
    git commit --quiet --no-edit >/dev/null 2>&1 || true
fi
