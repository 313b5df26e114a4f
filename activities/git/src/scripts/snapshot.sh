#!/bin/sh
# Prints the head and a commit of the working tree on one line, then a pack of all that the base lacks.
set -eu
base_tip=$1 with_uncommitted=$2

head=$(git rev-parse --verify 'HEAD^{commit}')
tree="$head^{tree}"
if [ "$with_uncommitted" = true ]; then
    # A pack could not hold so much, and adding it would only write it to the disk a second time.
    kilobytes=$(git ls-files -z --others --modified --exclude-standard | xargs -0 du -sk -- /dev/null 2>/dev/null |
        awk '{ sum += $1 } END { print sum + 0 }')
    [ "$kilobytes" -lt 1000000 ]
    index=$(mktemp)
    cp .git/index "$index"
    tree=$(GIT_INDEX_FILE=$index && export GIT_INDEX_FILE && git add --all && git write-tree)
    rm "$index"
fi
merging=$(git rev-parse --quiet --verify MERGE_HEAD || true)
# The message's body lists the stashes, oldest first.
stashes=$(git stash list --format=%H | sed -n '1!G;h;$p')
uncommitted=$(git commit-tree -p "$head" ${merging:+-p "$merging"} -m 'Uncommitted work' -m "$stashes" "$tree")

echo "$head $uncommitted"
# shellcheck disable=SC2086 # One word for each stash.
printf '%s\n' "$uncommitted" $stashes "^$base_tip" | git pack-objects --quiet --revs --stdout
