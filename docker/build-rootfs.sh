#!/usr/bin/env bash
# Writes the image's root file system to standard output, as a tar archive, using no container engine. Needs root.
# Usage: build-rootfs.sh GATHERED_FOLDER SCRATCH_DIR
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
gathered=${1:?usage: build-rootfs.sh GATHERED_FOLDER SCRATCH_DIR}
scratch=${2:?usage: build-rootfs.sh GATHERED_FOLDER SCRATCH_DIR}
umask 022

work=$(mktemp -d "$scratch/rootfs.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root

{
  "$here/bootstrap.sh" "$root"
  cp -R "$gathered"/* "$root/opt/plimsoll"
  # Python's worker processes need /dev/shm. In a namespace, the mounts end with the command.
  # shellcheck disable=SC2016 # The inner shell expands it.
  unshare --mount sh -euc 'mount -t proc proc "$0/proc"
    mount -t tmpfs tmpfs "$0/dev/shm"
    exec env -i HOME=/tmp "$(command -v chroot)" "$0" /opt/plimsoll/packages/set-up-image.sh caches folders judge drivers' "$root"
} >&2

tar -c --numeric-owner -C "$root" .
