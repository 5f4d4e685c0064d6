#!/usr/bin/env bash
# Makes the new folder ROOT a Debian system with the image's Debian, conda-forge and npm packages. Needs root.
# Usage: bootstrap.sh ROOT
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
root=${1:?usage: bootstrap.sh ROOT}
umask 022

mmdebstrap --quiet --variant=essential --include="passwd,$(paste -sd, "$here/debian-packages.txt")" bookworm "$root"
"$here/install-packages.sh" "$here/../guest/packages" "$root"
# mmdebstrap copies these from the host.
truncate -s 0 "$root/etc/resolv.conf" "$root/etc/hostname"
