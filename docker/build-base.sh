#!/usr/bin/env bash
# Makes the image plimsoll/base from Debian and conda-forge packages, pulling no image. Needs root.
# Usage: build-base.sh SCRATCH_DIR
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
scratch=${1:?usage: build-base.sh SCRATCH_DIR}
image=plimsoll/base
prefix=/opt/plimsoll/env

inputs=$(cat "$here/build-base.sh" "$here/conda-packages.txt" | sha256sum | cut -d' ' -f1)
built=$(docker image inspect --format '{{index .Config.Labels "plimsoll.base-inputs"}}' $image 2>/dev/null || true)
[ "$built" != "$inputs" ] || exit 0

echo "building $image, which takes a minute or two"
umask 022
work=$(mktemp -d "$scratch/base.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT

mmdebstrap --quiet --variant=essential --include=passwd bookworm "$work/root"
micromamba create -y -q -p "$work/root$prefix" --relocate-prefix $prefix \
  --override-channels -c conda-forge --file "$here/conda-packages.txt"
# mmdebstrap copies these from the host.
truncate -s 0 "$work/root/etc/resolv.conf" "$work/root/etc/hostname"

tar -c --numeric-owner -C "$work/root" . | docker import --change "LABEL plimsoll.base-inputs=$inputs" - $image
