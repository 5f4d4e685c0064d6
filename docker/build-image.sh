#!/usr/bin/env bash
# Builds the sandbox image on the engine that the docker command uses. Arguments go to `docker build`.
set -euo pipefail
cd "$(dirname "$0")/.."

arch=$(docker/target-arch.sh "$@")

context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT

# Without the commit stamped into it, an unchanged supervisor keeps its cached layer.
CGO_ENABLED=0 GOOS=linux GOARCH=$arch go build -trimpath -buildvcs=false -o "$context/" ./cmd/plimsoll-guest ./cmd/plimsoll-judge
for simulator in trial/simulators/*/; do
  GOOS=wasip1 GOARCH=wasm go build -trimpath -buildvcs=false -ldflags='-s -w' -buildmode=c-shared \
    -o "$context/simulators/$(basename "$simulator").wasm" "./$simulator"
done
cp docker/Dockerfile "$context/"
mkdir "$context/packages"
cp docker/{conda-packages.txt,conda-lock.txt,debian-packages.txt,install-packages.sh} guest/packages/package{,-lock}.json "$context/packages"
tar -c --exclude __pycache__ --exclude '.*_cache' guest/node guest/python guest/shared | tar -x -C "$context"
# The guest's uid must read these, whatever the checkout's umask.
chmod -R u=rwX,go=rX "$context"/*

docker build "$@" "$context"
