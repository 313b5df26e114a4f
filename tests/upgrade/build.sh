#!/usr/bin/env bash
# Builds a copy of the workspace whose rules differ, and leaves its binary at $1. Then changes that copy's driver,
# and sees that the stored histories catch it.
set -euo pipefail

binary=$1
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
copy=$(dirname "$binary")/source
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}

# change FILE OLD NEW
change() {
  local text
  text=$(<"$1")
  [[ $text == *"$2"* ]] || { echo "$1 no longer has: $2" >&2 && exit 1; }
  printf '%s\n' "${text/"$2"/$3}" >"$1"
}

rm -rf "$copy" && mkdir -p "$copy"
git -C "$root" ls-files -z --cached --others --exclude-standard | tar -C "$root" --null -T - -cf - | tar -C "$copy" -xmf -
cd "$copy"

change Cargo.toml "$(grep -m1 '^version = ' Cargo.toml)" 'version = "0.0.1"'
change workflows/lifecycle/src/issue/desired.rs 'self.chat_posts(settings),' 'self.chat_posts(settings).filter(|_| step.finished),'
change workflows/lifecycle/src/issue/mod.rs 'self.look(step);' 'self.reconcile(step); self.look(step);'
change workflows/runtime/src/driver.rs 'pub async fn run(mut self) -> Exit {' \
  'pub async fn run(mut self) -> Exit { if std::env::var_os("EXTRA_TIMER").is_some() { self.ctx.timer(Duration::from_secs(1)).await; }'

cargo test --workspace --test scenarios stored_histories_replay
cp "$CARGO_TARGET_DIR/debug/rig" "$binary"
if report=$(EXTRA_TIMER=1 cargo test --workspace --test scenarios stored_histories_replay 2>&1); then
  echo 'A driver that starts an extra timer replayed the stored histories.' >&2
  exit 1
fi
grep -i nondeterminism <<<"$report"
echo 'ok: other rules replay the stored histories, and another driver does not'
