#!/bin/sh
# Starts a program that has the proxy. Usage: launch.sh PROXY_FOLDER BRIDGES MAX_THREADS BUILDS PROGRAM [ARGUMENT...]
folder=$1 bridges=$2 max_threads=$3 builds=$4
shift 4

# The package managers' settings go where each of them looks.
[ ! -d "$folder/home" ] || cp -Rf "$folder/home/." "$HOME/"

if [ -n "$bridges" ]; then
    # If memory runs out between two checks of the cap, the kernel ends these processes before the worker.
    echo 1000 >/proc/self/oom_score_adj
    # A fork bomb is faster than those checks. dash and bash name this limit differently.
    # shellcheck disable=SC3045
    { ulimit -u "$max_threads" || ulimit -p "$max_threads"; } 2>/dev/null

    # The sandbox's loopback is its own. Each bridge, written IP=PORT=TARGET, leads from a port there to the proxy.
    for bridge in $bridges; do
        ip=${bridge%%=*} rest=${bridge#*=}
        port=${rest%%=*} target=${rest#*=}
        # The agent's own `pkill` may end it, and the turn would then have no way to the model. So a loop starts it again,
        # whose command line names no program.
        # shellcheck disable=SC2016
        (RELAY=socat FROM="TCP4-LISTEN:$port,bind=$ip,fork,nodelay,reuseaddr,backlog=1024" TO=$target \
          /bin/sh -c 'while :; do "$RELAY" -b 262144 -t 30 "$FROM" "$TO"; sleep 0.2; done' </dev/null >/dev/null 2>&1 &)
        listening=$(printf ':%04X 00000000:0000 0A' "$port") tries=0
        until sleep 0.005 && grep -q "$listening" /proc/net/tcp; do
            tries=$((tries + 1))
            [ "$tries" -lt 3000 ] || { echo "socat does not listen on $ip:$port" >&2 && exit 1; }
        done
    done
fi

# The clone is not trusted to put programs on the PATH of a role that only reads it.
[ "$builds" = true ] || exec "$@"

PATH=$HOME/.local/bin:$PATH
# The agent's CLI may bring tools of its own.
[ "$1" = /bin/sh ] || PATH=$PATH:${1%/*}
for environment in "$PWD/.venv" "$HOME/.venv" "$PWD"/*/.venv; do
    if [ -x "$environment/bin/python" ]; then
        export VIRTUAL_ENV="$environment" PATH="$environment/bin:$PATH"
        break
    fi
done

# Yarn stops if a project's settings name a variable that is not set. The proxy swaps in the real token.
# shellcheck disable=SC2013 # The names are single words.
for name in $(cat .npmrc .yarnrc.yml ./*/.npmrc ./*/.yarnrc.yml 2>/dev/null | grep -iE 'auth|password' |
    sed -n 's/.*[$]{\([A-Za-z_][A-Za-z0-9_]*\)}.*/\1/p'); do
    printenv "$name" >/dev/null || export "$name=placeholder"
done
exec "$@"
