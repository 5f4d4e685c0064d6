#!/usr/bin/env bash
# Installs gVisor and registers its runsc with the Docker engine. Nothing changes until every check has passed.
#
# runsc needs the helpers in gvisor-bin/ to be of its own release. So each release gets a folder of
# its own, and one link switches from the old to the new.
set -euo pipefail

# Debian 12's package of 2022 needs no checksum from the user. These are from its signed package index.
debian_amd64=7183537aca11632026e71d4b2140f463c8e9a433e6cf8ea81e73f82710aabcd8
debian_arm64=e309298624e2bd2d660990a0b371265935da9a045bc959d670b037ee6842bc09
shim=containerd-shim-runsc-v1

usage() {
  cat <<TEXT
Usage: install-gvisor.sh [--file PATH [--sha512 HEX | --sha256 HEX]] [--bin-dir DIR] [--config PATH] [--skip-trial]

  --file PATH    an official tarball or .deb, or an old release's lone runsc
                 (default: build the release that this checkout pins, which needs go and gcc)
  --sha512 HEX   the file's published checksum (default: the one in PATH.sha512)
  --sha256 HEX   the same, for a file that has a SHA-256
  --bin-dir DIR  where runsc goes (default: /usr/local/bin)
  --config PATH  the engine's configuration (default: /etc/docker/daemon.json)
  --skip-trial   replace an install without first starting a sandbox on the new one
TEXT
}

die() {
  echo "install-gvisor: $*" >&2
  exit 1
}

file='' sha256='' sha512='' bin_dir=/usr/local/bin config=/etc/docker/daemon.json skip_trial=''
while [ $# -gt 0 ]; do
  case $1 in
  --file) file=${2:?--file needs a path} ;;
  --sha256) sha256=${2:?--sha256 needs a checksum} ;;
  --sha512) sha512=${2:?--sha512 needs a checksum} ;;
  --bin-dir) bin_dir=${2:?--bin-dir needs a directory} ;;
  --config) config=${2:?--config needs a path} ;;
  --skip-trial) skip_trial=yes && shift && continue ;;
  -h | --help) usage && exit ;;
  *) usage >&2 && die "unknown option $1" ;;
  esac
  shift 2
done

case $(uname -sm) in
'Linux x86_64') debian=$debian_amd64 ;;
'Linux aarch64') debian=$debian_arm64 ;;
*) die "gVisor needs Linux on amd64 or arm64" ;;
esac
command -v python3 >/dev/null || die "python3 is missing. It edits the engine's configuration."
[ -z "$sha256$sha512" ] || [ -n "$file" ] || die "a checksum goes with --file"
bin_dir=$(realpath -m -- "$bin_dir")
runsc=$bin_dir/runsc
# Through a link, so that a configuration managed elsewhere stays linked.
config=$(realpath -m -- "$config")

# compare KIND WANTED checks the private copy of the file. KIND is 256 or 512.
compare() {
  local actual
  actual=$("sha$1sum" <"$work/download" | cut -d' ' -f1)
  [ "$actual" = "${2,,}" ] || die "wrong checksum: the file's SHA-$1 is $actual, not $2"
}

verify() {
  if [ -z "$sha256$sha512" ] && [ -f "$file.sha512" ]; then
    sha512=$(grep -oiE -m1 '[0-9a-f]{128}' -- "$file.sha512") || die "$file.sha512 holds no SHA-512"
  fi
  [ -z "$sha256" ] || compare 256 "$sha256"
  [ -z "$sha512" ] || compare 512 "$sha512"
  [ -n "$sha256$sha512" ] || [ "$(sha256sum <"$work/download")" = "$debian  -" ] ||
    die "no checksum: pass --sha512 with the published one, or save it as $file.sha512"
}

starts_with() { cmp -s -n ${#1} "$work/download" <(printf %s "$1"); }

# unpack prints the folder that has runsc in it.
unpack() {
  local into=$work/unpacked found
  mkdir "$into"
  if starts_with $'\x7fELF' || starts_with '#!'; then
    mv "$work/download" "$into/runsc"
  elif starts_with '!<arch>'; then
    command -v dpkg-deb >/dev/null || die "dpkg-deb is missing. Pass the release's tarball, which needs only tar."
    dpkg-deb --extract "$work/download" "$into" || die "$file is not a whole .deb"
  else
    tar -xf "$work/download" -C "$into" --no-same-owner || die "$file is not a program, a .deb, or a tarball that tar can unpack here"
  fi
  found=$(find "$into" -type f -name runsc -print -quit)
  [ -n "$found" ] || die "$file has no runsc in it"
  dirname "$found"
}

# plan_config writes the new configuration, unless it is already right, and the flags that runsc will get.
# It uses Python because jq before 1.7 rounds large numbers.
plan_config() {
  python3 -I - "$config" "$runsc" "$work" <<'PYTHON' || die "$config was left as it is"
import json, os, sys

path, runsc, work = sys.argv[1:]

def unique(pairs):
    if len(dict(pairs)) != len(pairs):
        raise ValueError("a key appears twice")
    return dict(pairs)

try:
    text = open(path, "rb").read().strip() if os.path.exists(path) else b""
    config = json.loads(text or b"{}", object_pairs_hook=unique)
    if not isinstance(config, dict) or not isinstance(config.setdefault("runtimes", {}), dict):
        raise ValueError('it and its "runtimes" must be objects')
    old = config["runtimes"].get("runsc")
    if old is None:
        new = {"path": runsc, "runtimeArgs": ["--network=none"]}
    elif not isinstance(old, dict):
        raise ValueError('its runtime "runsc" must be an object')
    elif "runtimeType" in old:
        new = old  # containerd finds the shim on its PATH.
    else:
        new = {**old, "path": runsc}  # Other containers may depend on its flags.
    config["runtimes"]["runsc"] = new
    text = json.dumps(config, indent=2, allow_nan=False)
except OSError as error:
    sys.exit(f"install-gvisor: {error}")
except ValueError as error:
    sys.exit(f"install-gvisor: {path} is not valid JSON for the engine: {error}")

with open(f"{work}/flags", "w") as flags:
    flags.writelines(f"{flag}\0" for flag in new.get("runtimeArgs") or [])
if new != old:
    with open(f"{work}/daemon.json", "w") as planned:
        print(text, file=planned)
if old is not None:
    open(f"{work}/registered", "w").close()
PYTHON
}

# stage FOLDER copies a release beside its target, so that a rename can put it in place.
stage() {
  local part
  staged=$(mktemp -d "$bin_dir/.gvisor.XXXXXX")
  for part in runsc gvisor-bin $shim; do
    [ ! -e "$1/$part" ] || cp -RL "$1/$part" "$staged/"
  done
  # runsc starts its helpers as the user nobody.
  chmod -R 755 "$staged"
  version=$("$staged/runsc" --version) && [[ $version = 'runsc version '* ]] ||
    die "the file is not a runsc that runs on this machine"
  version=${version%%$'\n'*}
  if grep -qF gvisor_sentry "$staged/runsc" && [ ! -f "$staged/gvisor-bin/gvisor_sentry" ]; then
    die "this runsc needs the helpers in gvisor-bin/, which the file lacks. Pass the release's tarball or .deb."
  fi
}

# trial starts a sandbox on the staged release, with the flags that the engine will give it.
trial() {
  local flags command=("$staged/runsc" --rootless)
  mapfile -d '' flags <"$work/flags"
  # runsc leaves a mount in its state folder, which then ends with the namespace.
  [ "$(id -u)" != 0 ] || command=(unshare --mount "$staged/runsc")
  timeout 120 "${command[@]}" "${flags[@]}" --root="$work/state" --network=none --ignore-cgroups "do" true </dev/null
}

# A shim cannot be tried without containerd. The current one speaks only to containerd 2, so check for that.
shim_suits_containerd() {
  "$staged/$shim" -v >/dev/null && [[ $(containerd --version) =~ \ v?([0-9]+)\. ]] && [ "${BASH_REMATCH[1]}" -ge 2 ]
}

# link NAME points DIR/NAME into the release, in one step. A program that was there is kept beside it.
link() {
  local target=$bin_dir/$1 backup
  if [ -f "$target" ] && [ ! -L "$target" ]; then
    backup=$(mktemp "$target.backup-$(date +%Y%m%d)-XXXX")
    cp -p "$target" "$backup"
    echo "The old $1 is in $backup."
  fi
  ln -s "$release/$1" "$target.new-$$"
  mv -fT "$target.new-$$" "$target"
}

write_config() {
  local backup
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
}

umask 022
work=$(mktemp -d)
staged='' staged_config=''
trap 'rm -rf "$work" "$staged" "$staged_config"' EXIT

plan_config
for dir in "$bin_dir" "$(dirname "$config")"; do
  { mkdir -p "$dir" && [ -w "$dir" ]; } || die "cannot write to $dir. Run this as root."
done

if [ -n "$file" ]; then
  # The private copy is what is checked and installed, so the original cannot change in between.
  cp -- "$file" "$work/download"
  verify
  folder=$(unpack)
else
  folder=$("$(dirname "$0")/build-gvisor.sh")
fi
stage "$folder"

release=gvisor-releases/$(cd "$staged" && find . -type f -exec sha256sum {} + | LC_ALL=C sort | sha256sum | cut -c1-16)
in_use=''
if [ "$(readlink "$runsc")" = "$release/runsc" ] && [ ! -e "$work/daemon.json" ]; then in_use=yes; fi
replacing=''
if [ -e "$runsc" ] || [ -e "$work/registered" ]; then replacing=yes; fi
link_shim=''
if [ -e "$staged/$shim" ]; then
  if [ -n "$skip_trial" ] || shim_suits_containerd 2>/dev/null; then
    link_shim=yes
  elif [ -z "$in_use" ] && PATH=$PATH:$bin_dir command -v $shim >/dev/null; then
    die "this machine has a $shim, and the new one needs containerd 2, so nothing was changed. To replace it anyway, pass --skip-trial."
  fi
fi
if [ -z "$skip_trial$in_use" ] && ! trial; then
  if [ -n "$replacing" ]; then
    die "$version cannot start a sandbox here, so the install that you have was left as it is. To replace it anyway, pass --skip-trial."
  fi
  # A machine's image is often built where no sandbox can start, and there is nothing to break.
  echo "install-gvisor: warning: $version could not start a sandbox here. Check it with plimsoll doctor." >&2
fi

mkdir -p "$bin_dir/gvisor-releases"
if [ ! -d "$bin_dir/$release" ]; then
  sync -f "$staged"
  mv -T "$staged" "$bin_dir/$release"
fi
link runsc
[ -z "$link_shim" ] || link $shim
echo "Installed $version as $runsc."

[ ! -e "$work/daemon.json" ] || write_config
echo "The runtime runsc is registered in $config."
echo "Reload the engine, which leaves its containers running: systemctl reload docker (or send dockerd SIGHUP)."
if [ -n "$replacing" ] && [ -z "$in_use" ]; then
  echo "Now restart plimsolld. If it or its image is older than this checkout, first run: make build docker-images"
fi
