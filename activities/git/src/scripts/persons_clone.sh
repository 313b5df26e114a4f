#!/bin/sh
# Makes an empty folder a clone that owns a mirror's objects, with no file checked out yet.
set -eu
mirror=$1 url=$2 branch=$3

git init --quiet --template=
rm -r .git/objects
mv "$mirror/objects" "$mirror/lfs" .git/
git remote add origin "$url"
shift 3
while [ $# -gt 0 ]; do
    git update-ref "refs/remotes/origin/$1" "$2"
    shift 2
done
git config "branch.$branch.remote" origin
git config "branch.$branch.merge" "refs/heads/$branch"
