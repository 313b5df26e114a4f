#!/usr/bin/env bash
# Checks deploy/ as far as that is possible without a cluster. `./dev test --slow` installs the tools and runs it.
set -euo pipefail

if [ $# -ne 1 ] || [ ! -f "$1" ] || [ ! -x "$1" ]; then
  echo "Usage: $0 RIG_BINARY" >&2
  exit 2
fi
RIG=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
PATH=$ROOT/.tools/bin:$PATH
# shellcheck source=tests/deploy/harness.sh
. "$ROOT/tests/deploy/harness.sh"
# shellcheck source=tests/deploy/manifests.sh
. "$ROOT/tests/deploy/manifests.sh"
# shellcheck source=tests/deploy/gateway.sh
. "$ROOT/tests/deploy/gateway.sh"

# In a copy, so that an operator's own secrets are neither read nor changed.
make_secrets() {
  local before
  tar -C "$ROOT/deploy" --exclude secrets -cf - k3s | tar -xf -
  refused "Usage" k3s/make-secrets.sh "not a host"
  succeeds k3s/make-secrets.sh k3s.example.com
  before=$(cat k3s/secrets/*.env k3s/secrets/{ca,conductor,mac}.{crt,key})
  succeeds k3s/make-secrets.sh 127.0.0.1
  same "the secrets after a second run" "$before" "$(cat k3s/secrets/*.env k3s/secrets/{ca,conductor,mac}.{crt,key})"
  same "what others may read" "" "$(find k3s/secrets -perm -040 -o -perm -004)"
  echo throwaway | tee k3s/secrets/dev.pem >k3s/secrets/review.pem
  passed "make-secrets.sh keeps what it has made"
}

check_settings() {
  generated rig rig.toml >cluster.toml
  succeeds env -i HOME="$WORK" "$RIG" config --config cluster.toml
  succeeds env -i HOME="$WORK" "$RIG" config --config "$ROOT/deploy/macos/rig.toml"
  sed 's/^slots/solts/' cluster.toml >misspelt.toml
  refused solts env -i HOME="$WORK" "$RIG" config --config misspelt.toml
  passed "rig loads the cluster's rig.toml and the Mac's"
}

check_launch_agent() {
  local file
  python3 -c 'import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))' \
    <"$ROOT/deploy/macos/rig.worker.plist" >agent.json || fail "the LaunchAgent is not a property list"
  succeeds jq -e '.Label == "rig.worker" and .KeepAlive and .ExitTimeOut > 45' agent.json
  succeeds sh -nc "$(jq -r '.ProgramArguments[2]' agent.json)"
  for file in $(jq -r '.EnvironmentVariables | with_entries(select(.key | startswith("TEMPORAL_")))[]' agent.json); do
    [ -s "k3s/secrets/mac/${file##*/}" ] || fail "the LaunchAgent names $file, which make-secrets.sh does not make"
  done
  passed "the LaunchAgent is well formed"
}

check_systemd_unit() {
  sed "s|/usr/local/bin/rig|$RIG|" "$ROOT/deploy/linux/rig.service" >rig.service
  # It only warns of a key or a value that it does not know.
  same "what systemd says of the unit" "" "$(systemd-analyze verify ./rig.service 2>&1 || echo failed)"
  passed "systemd accepts the unit"
}

require curl etcd jq kube-apiserver kubectl nginx openssl python3 systemd-analyze temporal timeout weed
enter_work_folder
make_secrets
check_manifests
check_settings
check_launch_agent
check_systemd_unit
check_gateway
