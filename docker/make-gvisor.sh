#!/usr/bin/env bash
# Puts all that the gvisor provider needs in the cache folder: the pinned runsc, and the image as a root file system.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin:/sbin

die() {
  echo "make gvisor: $*" >&2
  exit 1
}

[ "$(uname -s)" = Linux ] || die "gVisor runs only on Linux"
instead="Or give the provider an image that was built elsewhere: see docs/gvisor.md."
command -v mmdebstrap >/dev/null || die "mmdebstrap is missing. Install the package of that name. $instead"
command -v micromamba >/dev/null || die "micromamba is not on PATH. It installs Node and Python from conda-forge. $instead"

cache=${PLIMSOLL_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/plimsoll}
runsc=$(docker/build-gvisor.sh)/runsc
# A build that was killed outright leaves gigabytes.
find "$cache/gvisor" -maxdepth 1 -name 'building.*' -mtime +0 -exec rm -rf --one-file-system {} + || true
work=$(mktemp -d "$cache/gvisor/building.XXXXXX")
trap 'rm -rf "$work"' EXIT

mkdir "$work/gathered"
docker/gather.sh "$(go env GOHOSTARCH)" "$work/gathered"
go build -o "$work/install" ./providers/gvisor/internal/install
inputs=$({ cat docker/{bootstrap,build-rootfs}.sh && cd "$work/gathered" && find . -type f | sort | xargs sha256sum; } | sha256sum | cut -c1-32)
install=("$work/install" -cache "$cache" -runsc "$runsc" -inputs "$inputs")

if ! "${install[@]}" -reuse; then
  echo "building the root file system, which takes a few minutes" >&2
  as_root=()
  [ "$(id -u)" = 0 ] || as_root=(sudo env "PATH=$PATH")
  "${as_root[@]}" docker/build-rootfs.sh "$work/gathered" "$work" >"$work/rootfs.tar"
  "${install[@]}" <"$work/rootfs.tar"
fi
