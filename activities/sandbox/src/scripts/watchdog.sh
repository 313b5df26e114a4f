#!/bin/sh
# Waits for its input to close. Then ends every process whose environment has the mark, and their descendants.
name=$1 run=$2
read -r _

for _ in 1 2 3 4 5; do
    table=$(ps axeww -o pid= -o ppid= -o command=) || exit 1
    tree=$(printf '%s\n' "$table" | awk -v name="$name" -v run="$run" '
        { parent[$1] = $2 }
        index($0, name "=" run) { marked[$1] = 1 }
        END {
            for (pid in parent)
                for (up = pid; up in parent && up > 1; up = parent[up])
                    if (up in marked) { print pid; break }
        }')
    [ -n "$tree" ] || break
    # shellcheck disable=SC2086 # One word for each process.
    kill -9 $tree || true
done
