#!/usr/bin/env bash
# Installs gVisor's runsc and registers it with the Docker engine. Nothing changes until every check has passed.
set -euo pipefail

# Debian 12's package. The checksums are those of its signed package index.
version='0.0~20221219.0-2+b3'
sha256_amd64=7183537aca11632026e71d4b2140f463c8e9a433e6cf8ea81e73f82710aabcd8
sha256_arm64=e309298624e2bd2d660990a0b371265935da9a045bc959d670b037ee6842bc09

usage() {
  cat <<TEXT
Usage: install-gvisor.sh [--file PATH [--sha256 HEX]] [--bin-dir DIR] [--config PATH]

  --file PATH    a runsc binary or a .deb (default: fetch Debian's runsc $version with apt-get)
  --sha256 HEX   the checksum of that file (default: the pinned package's)
  --bin-dir DIR  where runsc goes (default: /usr/local/bin)
  --config PATH  the engine's configuration (default: /etc/docker/daemon.json)
TEXT
}

die() {
  echo "install-gvisor: $*" >&2
  exit 1
}

file='' sha256='' bin_dir=/usr/local/bin config=/etc/docker/daemon.json
while [ $# -gt 0 ]; do
  case $1 in
  --file) file=${2:?--file needs a path} ;;
  --sha256) sha256=${2:?--sha256 needs a checksum} ;;
  --bin-dir) bin_dir=${2:?--bin-dir needs a directory} ;;
  --config) config=${2:?--config needs a path} ;;
  -h | --help) usage && exit ;;
  *) usage >&2 && die "unknown option $1" ;;
  esac
  shift 2
done

case $(uname -sm) in
'Linux x86_64') arch=amd64 pinned=$sha256_amd64 ;;
'Linux aarch64') arch=arm64 pinned=$sha256_arm64 ;;
*) die "gVisor needs Linux on amd64 or arm64" ;;
esac
command -v python3 >/dev/null || die "python3 is missing. It edits the engine's configuration."
[ -z "$sha256" ] || [ -n "$file" ] || die "--sha256 goes with --file"
sha256=${sha256:-$pinned}
runsc=$(realpath -m -- "$bin_dir")/runsc
# Through a link, so that a configuration managed elsewhere stays linked.
config=$(realpath -m -- "$config")

work=$(mktemp -d)
staged_runsc='' staged_config=''
trap 'rm -rf "$work" "$staged_runsc" "$staged_config"' EXIT

# The private copy is what is checked and installed, so the original cannot change in between.
if [ -n "$file" ]; then
  cp -- "$file" "$work/release"
else
  (cd "$work" && apt-get download -qq "runsc:$arch=$version" && mv runsc_*.deb release) ||
    die "apt-get cannot fetch runsc $version. On Debian 12, run apt-get update. Elsewhere, pass --file and --sha256."
fi
actual=$(sha256sum <"$work/release" | cut -d' ' -f1)
[ "$actual" = "${sha256,,}" ] || die "wrong checksum: the file's SHA-256 is $actual, not $sha256"

if cmp -s -n 7 "$work/release" <(echo '!<arch>'); then
  command -v dpkg-deb >/dev/null || die "dpkg-deb is missing. Install it, or pass a runsc binary."
  dpkg-deb --fsys-tarfile "$work/release" | tar -xO ./usr/bin/runsc >"$work/runsc"
else
  mv "$work/release" "$work/runsc"
fi

# Prints the new configuration, or nothing if it is already right. Python, because jq before 1.7 rounds large numbers.
python3 -I - "$config" "$runsc" >"$work/daemon.json" <<'PYTHON' || die "$config was left as it is"
import json, os, sys

path, runsc = sys.argv[1:]

def unique(pairs):
    if len(dict(pairs)) != len(pairs):
        raise ValueError("a key appears twice")
    return dict(pairs)

try:
    text = open(path, "rb").read().strip() if os.path.exists(path) else b""
    config = json.loads(text or b"{}", object_pairs_hook=unique)
    if not isinstance(config, dict) or not isinstance(config.setdefault("runtimes", {}), dict):
        raise ValueError('it and its "runtimes" must be objects')
    runtime = {"path": runsc, "runtimeArgs": ["--network=none"]}
    changed = config["runtimes"].get("runsc") != runtime
    config["runtimes"]["runsc"] = runtime
    text = json.dumps(config, indent=2, allow_nan=False)
except OSError as error:
    sys.exit(f"install-gvisor: {error}")
except ValueError as error:
    sys.exit(f"install-gvisor: {path} is not valid JSON for the engine: {error}")
if changed:
    print(text)
PYTHON

# Each file is staged beside its target, so that the rename is atomic.
for dir in "$(dirname "$runsc")" "$(dirname "$config")"; do
  { (umask 022 && mkdir -p "$dir") && [ -w "$dir" ]; } || die "cannot write to $dir. Run this as root."
done
staged_runsc=$(mktemp "$runsc.XXXXXX")
install -m 755 "$work/runsc" "$staged_runsc"
installed=$("$staged_runsc" --version) && [[ $installed = 'runsc version '* ]] ||
  die "the file is not a runsc that runs on this machine"
sync "$staged_runsc"
mv -fT "$staged_runsc" "$runsc"
echo "Installed ${installed%%$'\n'*} as $runsc."

if [ -s "$work/daemon.json" ]; then
  staged_config=$(mktemp "$config.XXXXXX")
  if [ -e "$config" ]; then
    backup=$(mktemp "$config.backup-$(date +%Y%m%d)-XXXX")
    cp -p "$config" "$backup"
    echo "The old configuration is in $backup."
    # For its owner and mode: the file can hold a proxy's password.
    cp -p "$config" "$staged_config"
  else
    chmod 644 "$staged_config"
  fi
  cat "$work/daemon.json" >"$staged_config"
  sync "$staged_config"
  mv -fT "$staged_config" "$config"
fi
echo "The runtime runsc is registered in $config."
echo "Reload the engine, which leaves its containers running: systemctl reload docker (or send dockerd SIGHUP)."
