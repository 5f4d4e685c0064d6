#!/usr/bin/env bash
# Adds to dist/ an archive for `plimsoll setup` on an empty server: this machine's release archive, with the runsc and
# the root file system that `make gvisor` built. Run it with `make server-archive`.
# Usage: server-archive.sh [FOLDER]    With FOLDER, the archive's content is put there instead, unpacked.
set -euo pipefail
folder=${1:+$(realpath -m -- "$1")}
cd "$(dirname "$0")/.."

platform=linux-$(go env GOHOSTARCH)
name=plimsoll-server-$platform
built=${PLIMSOLL_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/plimsoll}/gvisor

# lay_out FOLDER gives the folder gvisor/ the layout that it has in a cache, with only the current parts.
lay_out() {
  local link part
  mkdir -p "$1"/gvisor/{links,runsc,rootfs}
  tar -xzf "dist/plimsoll-$platform.tar.gz" -C "$1" --strip-components 1
  for link in runsc rootfs; do
    part=$(realpath -e "$built/links/$link")
    cp -P "$built/links/$link" "$1/gvisor/links/"
    # A hard link saves copying gigabytes, but works only within one file system.
    cp -Rl "$part" "$1/gvisor/$link/" 2>/dev/null || cp -R "$part" "$1/gvisor/$link/"
  done
}

if [ -n "$folder" ]; then
  lay_out "$folder"
  exit
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
lay_out "$stage/$name"
echo "compressing 2 GB, which takes a minute or two" >&2
tar -czf "$stage/$name.tar.gz" --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX -C "$stage" "$name"
mv "$stage/$name.tar.gz" dist/
cd dist
sha256sum -- *.tar.gz | tee SHA256SUMS
