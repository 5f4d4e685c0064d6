#!/usr/bin/env bash
# Builds the containerd that go.mod pins, and its shim for runc. Usage: build.sh FOLDER
set -euo pipefail
into=$(realpath -m "${1:?usage: build.sh FOLDER}")
cd "$(dirname "$0")"
CGO_ENABLED=0 GOWORK=off go build -trimpath -buildvcs=false -ldflags '-s -w' \
  -tags no_btrfs,no_devmapper,no_zfs,no_tracing -o "$into/" tool
