#!/bin/sh
# Makes the clone ready for a turn, and keeps whatever work is in it.
set -eu
objects=$1 base=$2 base_tip=$3 branch=$4 start=$5 has_large_files=$6

# A kill leaves git's locks, and the empty files that Claude Code's sandbox mounts over.
find . -maxdepth 2 -type f -empty -perm 0444 -delete
git init --quiet
find .git -name '*.lock' -delete
mkdir -p .git/info .git/objects/info
printf '%s\n' "$objects" >.git/objects/info/alternates
guarded_files='.bash_profile .bashrc .gitconfig .gitmodules .profile .ripgreprc .zprofile .zshrc'
# shellcheck disable=SC2086 # One word for each name.
printf '/%s\n' $guarded_files .claude/ .idea .mcp.json .vscode >.git/info/exclude

if [ "$has_large_files" = true ]; then
    # Git LFS finds the mirror's files beside its objects. One that is not there stays a pointer.
    git lfs install --local --skip-repo >/dev/null
    git config lfs.skipdownloaderrors true
fi

git update-ref "refs/remotes/origin/$base" "$base_tip"
if ! git rev-parse --quiet --verify "refs/heads/$branch" >/dev/null; then
    git -c checkout.workers=0 checkout --quiet --force -B "$branch" "$start"
fi

# Where one of these is absent, Claude Code's sandbox puts a device that nobody may read, and .NET's build fails.
for name in $guarded_files; do [ -e "$name" ] || [ -L "$name" ] || : >"$name"; done
for name in .idea .vscode; do [ -e "$name" ] || [ -L "$name" ] || mkdir "$name"; done
[ -e .mcp.json ] || [ -L .mcp.json ] || echo '{}' >.mcp.json
