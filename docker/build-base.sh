#!/usr/bin/env bash
# Makes the image plimsoll/base from Debian, conda-forge and npm packages, pulling no image. Needs root.
# Usage: build-base.sh SCRATCH_DIR
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
scratch=${1:?usage: build-base.sh SCRATCH_DIR}
image=plimsoll/base
packages=$here/../guest/packages

inputs=$(cd "$here" && cat build-base.sh bootstrap.sh install-packages.sh conda-*.txt debian-packages.txt "$packages/package-lock.json" |
  sha256sum | cut -d' ' -f1)
built=$(docker image inspect --format '{{index .Config.Labels "plimsoll.base-inputs"}}' $image 2>/dev/null || true)
[ "$built" != "$inputs" ] || exit 0

echo "building $image, which takes a few minutes"
work=$(mktemp -d "$scratch/base.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT

"$here/bootstrap.sh" "$work/root"
tar -c --numeric-owner -C "$work/root" . | docker import --change "LABEL plimsoll.base-inputs=$inputs" - $image
