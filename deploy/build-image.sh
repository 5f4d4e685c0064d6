#!/usr/bin/env bash
# Builds the daemon's image on the engine that the docker command uses. Arguments go to `docker build`.
set -euo pipefail
cd "$(dirname "$0")/.."

arch=$(docker/target-arch.sh "$@")

context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT

CGO_ENABLED=0 GOOS=linux GOARCH=$arch go build -trimpath -tags embedengine -o "$context/" ./cmd/plimsolld ./cmd/plimsoll
chmod 755 "$context"/*
cp deploy/Dockerfile "$context/"
docker build "$@" "$context"
