# shellcheck shell=bash
# Installs the tools that ./dev needs. Sourced by ./dev, which sets ROOT.
#
#   .tools/bin/            links to the programs, first on PATH
#   .tools/NAME-VERSION/   one pinned program each, so a new pin installs afresh
#   .tools/node_modules/   the services' published descriptions, and axe
#   .tools/recordings/     replies of GitHub's, from the tests of two other clients

TEMPORAL_VERSION=1.7.0
CLAUDE_VERSION=2.1.358
CODEX_VERSION=0.177.4
OPENAPI_VERSION=24.0.0
GRAPHQL_SCHEMA_VERSION=16.0.0
WEBHOOK_EXAMPLES_VERSION=7.6.1
LINEAR_SDK_VERSION=104.2.0
PYGITHUB_VERSION=2.11.0
AXE_VERSION=4.11.0
TYPESCRIPT_VERSION=5.9.3
PRETTIER_VERSION=3.6.2
BIOME_VERSION=2.4.10
CARGO_DENY_VERSION=0.19.0
CARGO_MACHETE_VERSION=0.9.1
SEAWEEDFS_VERSION=4.18
KUBERNETES_VERSION=1.34.3
NGINX_VERSION=1.30.0
RUST_FOR_MACOS_VERSION=1.96
ZIGBUILD_VERSION=0.22.3
ZIG_VERSION=0.15.2

TOOLS=$ROOT/.tools
export PATH="$TOOLS/bin:$PATH"

have() { command -v "$1" >/dev/null 2>&1; }
say() { printf './dev: %s\n' "$*" >&2; }
die() {
  say "$*"
  exit 1
}

# need TOOL...: makes sure of each. Installers write to stderr, as `./dev world` owns stdout, and
# leave their files readable by all, as a root worker runs the agent under another uid.
need() {
  local tool
  for tool in "$@"; do
    (umask 022 && "need_$tool") >&2 || exit 1
  done
}

need_rust() { have cargo || die "Rust is missing. Install it with rustup, then run this again."; }

need_git() { have git || from_apt git || from_brew git || die "git is missing. Install it, then run this again."; }

need_temporal() {
  local home=temporal-$TEMPORAL_VERSION
  if [ ! -x "$TOOLS/$home/bin/temporal" ]; then
    say "installing the Temporal CLI $TEMPORAL_VERSION"
    # Homebrew comes last because it cannot install a given version.
    from_conda "$home" "temporalio-cli=$TEMPORAL_VERSION" || temporal_from_maker "$home" ||
      temporal_from_brew "$home" ||
      die "could not install the Temporal CLI. Put it at $TOOLS/$home/bin/temporal."
  fi
  link "$home" temporal
}

# Not put on PATH: it only makes a database for the pinned one to open.
need_older_temporal() {
  [ -x "$TOOLS/older-temporal/bin/temporal" ] || from_conda older-temporal temporalio-cli=1.6.1 ||
    die "could not install the Temporal CLI 1.6.1. Install micromamba, then run this again."
}

temporal_from_maker() {
  local query
  query="platform=$(os)&arch=$(cpu amd64)"
  download "https://temporal.download/cli/archive/v$TEMPORAL_VERSION?$query" "$TOOLS/$1/cli.tar.gz" &&
    mkdir -p "$TOOLS/$1/bin" && tar -xzf "$TOOLS/$1/cli.tar.gz" -C "$TOOLS/$1/bin" temporal &&
    rm "$TOOLS/$1/cli.tar.gz"
}

temporal_from_brew() {
  from_brew temporal && mkdir -p "$TOOLS/$1/bin" &&
    ln -sf "$(brew --prefix)/bin/temporal" "$TOOLS/$1/bin/temporal"
}

# A `claude` on PATH is never used: rig depends on the flags and events of this one version.
need_claude() {
  local home=claude-$CLAUDE_VERSION platform
  if [ ! -x "$TOOLS/$home/bin/claude" ]; then
    say "installing Claude Code $CLAUDE_VERSION"
    platform=$(os)-$(cpu x64)
    if ldd /bin/sh 2>/dev/null | grep -q musl; then platform=$platform-musl; fi
    from_npm "@anthropic-ai/claude-code-$platform@$CLAUDE_VERSION" "$home/bin" package/claude ||
      download "https://downloads.claude.ai/claude-code-releases/$CLAUDE_VERSION/$platform/claude" \
        "$TOOLS/$home/bin/claude" ||
      die "could not install Claude Code. Install npm, then run this again."
    chmod 755 "$TOOLS/$home/bin/claude"
  fi
  link "$home" claude
}

need_codex() {
  local home=codex-$CODEX_VERSION
  if [ ! -x "$TOOLS/$home/bin/codex" ]; then
    say "installing Codex $CODEX_VERSION"
    from_npm "@openai/codex@$CODEX_VERSION-$(os)-$(cpu x64)" "$home" ||
      die "could not install Codex. Install npm, then run this again."
    mv "$TOOLS/$home"/vendor/*/* "$TOOLS/$home"
  fi
  link "$home" codex
}

# An image that has a program which the worker lacks, and lacks socat. It is built, so that no registry is needed.
need_podman() {
  any_version podman podman from_apt
  any_version runc runc from_apt
  local podman=(podman --root "$TOOLS/podman/storage" --runtime runc)
  "${podman[@]}" image exists localhost/rig-test && return 0
  any_version mmdebstrap mmdebstrap from_apt
  say "building a container image from Debian's packages"
  mmdebstrap --quiet --variant=essential --include=ca-certificates,curl,figlet,git,perl bookworm "$TOOLS/podman/image.tar" ||
    die "could not build the image."
  "${podman[@]}" import --quiet --change 'ENV PATH=/usr/bin:/bin:/from-the-image' "$TOOLS/podman/image.tar" localhost/rig-test &&
    rm "$TOOLS/podman/image.tar"
}

# The system's packages come first: the sandbox sees /usr, but not the libraries beside conda's builds.
need_sandbox() {
  [ "$(os)" = linux ] || return 0
  any_version bwrap bubblewrap from_apt from_conda_onto_path from_brew
  any_version socat socat from_apt from_conda_onto_path from_brew
}

need_shellcheck() { any_version shellcheck shellcheck from_conda_onto_path from_brew from_apt; }

need_actionlint() { any_version actionlint actionlint from_conda_onto_path from_brew; }

need_git_lfs() { any_version git-lfs git-lfs from_apt from_conda_onto_path from_brew; }

need_ssh_keygen() { any_version ssh-keygen openssh ssh_from_apt from_conda_onto_path from_brew; }

need_ps() { any_version ps procps from_apt; }

need_curl() { any_version curl curl from_apt from_conda_onto_path from_brew; }

need_jq() { any_version jq jq from_apt from_conda_onto_path from_brew; }

need_openssl() { any_version openssl openssl from_apt from_conda_onto_path from_brew; }

need_systemd() { any_version systemd-analyze systemd from_apt; }

need_python() { any_version python3 python3 from_apt from_brew; }

need_node() {
  local program
  for program in node npm; do
    any_version $program nodejs node_from_conda from_brew npm_from_apt
  done
}

node_from_conda() {
  { [ -x "$TOOLS/nodejs/bin/npm" ] || from_conda nodejs nodejs; } && link nodejs node && link nodejs npm
}

# The versions of SeaweedFS and nginx are those of the images in deploy/k3s.
need_seaweedfs() { pinned weed seaweedfs "$SEAWEEDFS_VERSION" from_brew; }

need_nginx() {
  local home=nginx-$NGINX_VERSION
  [ -x "$TOOLS/$home/sbin/nginx" ] || from_conda "$home" "nginx=$NGINX_VERSION" ||
    die "could not install nginx. Install micromamba, then run this again."
  # conda's bin/nginx is a script that cannot find the program when it is run through a link.
  mkdir -p "$TOOLS/bin" && ln -sf "../$home/sbin/nginx" "$TOOLS/bin/nginx"
}

need_kubernetes() {
  pinned kube-apiserver kubernetes-server "$KUBERNETES_VERSION"
  pinned kubectl kubernetes-client "$KUBERNETES_VERSION"
  any_version etcd etcd from_conda_onto_path from_brew
}

# Not put on PATH: the tests that want it add .tools/dotnet/lib/dotnet to their worker's.
need_dotnet() {
  [ -x "$TOOLS/dotnet/lib/dotnet/dotnet" ] && return 0
  say "installing the .NET SDK"
  from_conda dotnet dotnet-sdk || die "could not install the .NET SDK. Install micromamba, then run this again."
}

need_venv() {
  need_python
  python3 -c 'import ensurepip' 2>/dev/null || from_apt python3-venv || die "could not install Python's venv module."
}

# What the scenarios start in the sandbox.
need_workplace() {
  need_venv
  any_version mvn maven from_apt from_brew
  data_package prettier "$PRETTIER_VERSION"
}

need_postgres() {
  have initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || from_apt postgresql ||
    any_version initdb postgresql from_brew
}

# Not put on PATH, since only one slow test wants them.
need_package_managers() {
  [ -x "$TOOLS/package-managers/bin/pipenv" ] && return 0
  say "installing pnpm, Yarn, uv, Poetry, Pipenv, Go and Gradle"
  from_conda package-managers pnpm 'yarn<2' uv poetry pip go-nocgo gradle ||
    die "could not install them. Install micromamba, then run this again."
  # conda-forge's Pipenv is too old for its Python.
  "$TOOLS/package-managers/bin/python" -m pip install --quiet --root-user-action ignore pipenv
}

need_github_descriptions() {
  # The package describes every edition of GitHub, in hundreds of megabytes. One file is enough.
  data_package @octokit/openapi "$OPENAPI_VERSION" package/package.json package/generated/api.github.com.json
  data_package @octokit/graphql-schema "$GRAPHQL_SCHEMA_VERSION" package/schema.graphql
  data_package @octokit/webhooks-examples "$WEBHOOK_EXAMPLES_VERSION"
}

need_github_recordings() {
  local home=pygithub-$PYGITHUB_VERSION octocrab
  if [ ! -d "$TOOLS/$home/tests/ReplayData" ]; then
    say "installing the source package of PyGithub $PYGITHUB_VERSION"
    {
      python3 -m venv "$TOOLS/$home/venv" &&
        "$TOOLS/$home/venv/bin/pip" download --quiet --no-deps --no-binary PyGithub --dest "$TOOLS/$home" "PyGithub==$PYGITHUB_VERSION" &&
        tar -xzf "$TOOLS/$home/$home.tar.gz" -C "$TOOLS" --no-same-owner "$home/tests/ReplayData"
    } || die "could not fetch PyGithub $PYGITHUB_VERSION with pip."
  fi
  octocrab=$(cd "$ROOT" && cargo metadata --locked --format-version 1 |
    jq -r '.packages[] | select(.name == "octocrab") | .manifest_path')
  mkdir -p "$TOOLS/recordings"
  ln -sfn "../$home/tests/ReplayData" "$TOOLS/recordings/pygithub"
  ln -sfn "$(dirname "$octocrab")/tests/resources" "$TOOLS/recordings/octocrab"
}

need_linear_schema() { data_package @linear/sdk "$LINEAR_SDK_VERSION"; }

need_browser() {
  any_version chromium chromium from_apt
  any_version chromedriver chromium-driver from_apt
  data_package axe-core "$AXE_VERSION" package/axe.min.js
}

need_script_linters() {
  pinned biome biome "$BIOME_VERSION" from_brew
  data_package typescript "$TYPESCRIPT_VERSION"
}

need_dependency_linters() {
  pinned cargo-deny cargo-deny "$CARGO_DENY_VERSION" from_cargo
  pinned cargo-machete cargo-machete "$CARGO_MACHETE_VERSION" from_cargo
}

# The version that Cargo.toml declares as the minimum. Not put on PATH.
need_oldest_rust() { conda_rust oldest-rust "$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' "$ROOT/Cargo.toml")"; }

# With the standard library for a Mac, and zig to compile the dependencies' C for one. Not put on PATH.
need_rust_for_macos() {
  conda_rust rust-for-macos "$RUST_FOR_MACOS_VERSION" "rust-std-aarch64-apple-darwin=$RUST_FOR_MACOS_VERSION" zig
}

# zig links against whichever glibc it is told to.
need_zigbuild() {
  [ "$(os)" = linux ] || return 0
  local home=zigbuild-$ZIGBUILD_VERSION-$ZIG_VERSION
  if [ ! -x "$TOOLS/$home/bin/cargo-zigbuild" ]; then
    say "installing cargo-zigbuild $ZIGBUILD_VERSION and zig $ZIG_VERSION"
    need_venv
    {
      python3 -m venv "$TOOLS/$home" &&
        "$TOOLS/$home/bin/pip" install --quiet "cargo-zigbuild==$ZIGBUILD_VERSION" "ziglang==$ZIG_VERSION"
    } || die "could not install cargo-zigbuild with pip."
  fi
  link "$home" cargo-zigbuild && link "$home" python-zig
}

# A glibc as old as RHEL 7's, to start the archive's binary with. Not put on PATH.
need_old_glibc() {
  [ -d "$TOOLS/old-glibc" ] || from_conda old-glibc "sysroot_linux-$([ "$(cpu 64)" = 64 ] && echo 64 || echo aarch64)=2.17" ||
    die "could not install glibc 2.17. Install micromamba, then run this again."
}

# conda_rust FOLDER VERSION [SPEC...]
conda_rust() {
  local folder=$1 version=$2
  shift 2
  "$TOOLS/$folder/bin/rustc" --version 2>/dev/null | grep -q "^rustc $version" || from_conda "$folder" "rust=$version" "$@" ||
    die "could not install Rust $version. Install micromamba, then run this again."
}

need_prometheus() { any_version prometheus prometheus from_conda_onto_path from_apt from_brew; }

need_sqlite() { any_version sqlite3 sqlite3 from_apt from_brew; }

# any_version PROGRAM PACKAGE INSTALLER...: tries each installer until PROGRAM is on PATH.
any_version() {
  local program=$1 package=$2 installer
  shift 2
  have "$program" && return 0
  say "installing $package"
  for installer in "$@"; do
    "$installer" "$package" "$program" && have "$program" && return 0
  done
  die "could not install $package. Install it with your package manager, then run this again."
}

# pinned PROGRAM PACKAGE VERSION [INSTALLER...]: that version from conda, or else any from the installers.
pinned() {
  local program=$1 package=$2 version=$3 home=$2-$3
  shift 3
  if [ ! -x "$TOOLS/$home/bin/$program" ]; then
    say "installing $package $version"
    from_conda "$home" "$package=$version" || {
      any_version "$program" "$package" "$@"
      return
    }
  fi
  link "$home" "$program"
}

# data_package NAME VERSION [MEMBER...]
data_package() {
  local name=$1 version=$2
  shift 2
  [ -e "$TOOLS/node_modules/$name/.version-$version" ] && return 0
  say "installing $name $version"
  have npm || any_version npm nodejs from_conda_onto_path from_brew npm_from_apt
  from_npm "$name@$version" "node_modules/$name" "$@" || die "could not fetch $name $version with npm."
  touch "$TOOLS/node_modules/$name/.version-$version"
}

# from_npm SPEC FOLDER [MEMBER...]: unpacks a package, and so runs none of its scripts.
from_npm() {
  local spec=$1 folder=$TOOLS/$2 stage status=0
  shift 2
  have npm || return 1
  mkdir -p "$(dirname "$folder")"
  stage=$(mktemp -d "$TOOLS/stage.XXXXXX")
  # npm finds node by PATH, and conda's node lies beside its npm.
  (cd "$stage" && PATH=$PATH:$TOOLS/nodejs/bin npm pack --loglevel=error "$spec" >/dev/null) &&
    tar -xzf "$stage"/*.tgz -C "$stage" --no-same-owner "$@" &&
    rm -rf "$folder" && mv "$stage/package" "$folder" || status=1
  rm -rf "$stage"
  return $status
}

# from_conda FOLDER SPEC...
from_conda() {
  local conda folder=$1
  shift
  for conda in micromamba mamba conda; do
    have $conda || continue
    rm -rf "${TOOLS:?}/$folder"
    $conda create --yes --quiet --prefix "$TOOLS/$folder" --override-channels --channel conda-forge "$@" && return 0
  done
  return 1
}

# from_conda_onto_path PACKAGE PROGRAM
from_conda_onto_path() { from_conda "$1" "$1" && link "$1" "$2"; }

from_brew() { have brew && brew install "$1"; }

from_cargo() { cargo install --locked --root "$TOOLS" "$1"; }

from_apt() {
  have apt-get || return 1
  apt_get install "$1" || { apt_get update && apt_get install "$1"; }
}

# Debian packs npm apart from Node.js.
npm_from_apt() { from_apt npm; }

ssh_from_apt() { from_apt openssh-client; }

apt_get() {
  set -- env DEBIAN_FRONTEND=noninteractive apt-get --yes -qq --no-install-recommends "$@"
  if [ "$(id -u)" -eq 0 ]; then
    "$@"
  elif [ -t 0 ]; then
    have sudo && say "asking sudo to run apt-get" && sudo "$@"
  else
    have sudo && sudo -n "$@"
  fi
}

# download URL FILE
download() {
  have curl && mkdir -p "$(dirname "$2")" && curl -fsSL --retry 2 -o "$2.part" "$1" && mv "$2.part" "$2"
}

# link FOLDER PROGRAM: relative, so that the checkout can move.
link() {
  [ "$TOOLS/bin/$2" -ef "$TOOLS/$1/bin/$2" ] && return 0
  mkdir -p "$TOOLS/bin" && ln -sf "../$1/bin/$2" "$TOOLS/bin/$2"
}

os() { case $OSTYPE in darwin*) echo darwin ;; *) echo linux ;; esac; }

# cpu NAME: makers agree on "arm64", but each has its own NAME for x86-64.
cpu() { case $(uname -m) in arm64 | aarch64) echo arm64 ;; *) echo "$1" ;; esac; }
