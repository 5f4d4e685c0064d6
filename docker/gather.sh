#!/usr/bin/env bash
# Gathers in FOLDER what the image has of this project's own, laid out as it is under /opt/plimsoll.
# Usage: gather.sh GOARCH FOLDER
set -euo pipefail
cd "$(dirname "$0")/.."
arch=${1:?usage: gather.sh GOARCH FOLDER}
folder=${2:?usage: gather.sh GOARCH FOLDER}

# Without the commit stamped into it, an unchanged supervisor keeps its cached layer.
CGO_ENABLED=0 GOOS=linux GOARCH=$arch go build -trimpath -buildvcs=false -o "$folder/" ./cmd/plimsoll-guest ./cmd/plimsoll-judge
for simulator in trial/simulators/*/; do
  GOOS=wasip1 GOARCH=wasm go build -trimpath -buildvcs=false -ldflags='-s -w' -buildmode=c-shared \
    -o "$folder/simulators/$(basename "$simulator").wasm" "./$simulator"
done
mkdir "$folder/packages"
cp docker/{conda-packages.txt,conda-lock.txt,debian-packages.txt,install-packages.sh,set-up-image.sh} \
  guest/packages/package{,-lock}.json "$folder/packages"
tar -c --exclude __pycache__ --exclude '.*_cache' guest/node guest/python guest/shared | tar -x -C "$folder"
# The guest's uid must read these, whatever the checkout's umask.
chmod -R u=rwX,go=rX "$folder"/*
