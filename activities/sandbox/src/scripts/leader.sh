#!/bin/sh
# Waits for its input to close. Then ends its process group, and every process whose environment has the line $1.
read -r _

# The group goes first, so that it starts nothing while the others are listed.
trap '' TERM
kill -TERM 0
# shellcheck disable=SC2013 # The paths are single words.
for file in $(grep -lsxzF "$1" /proc/[0-9]*/environ); do
    process=${file%/environ}
    kill -9 "${process#/proc/}"
done
kill -9 0
