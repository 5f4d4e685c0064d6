#!/usr/bin/env bash
# Builds the daemon's image on the engine that DOCKER_HOST names. Arguments go to `docker build`.
set -euo pipefail
cd "$(dirname "$0")/.."

context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT

CGO_ENABLED=0 GOOS=linux GOARCH=$(docker version --format '{{.Server.Arch}}') \
  go build -trimpath -tags embedengine -o "$context/" ./cmd/plimsolld ./cmd/plimsoll
chmod 755 "$context"/*
cp deploy/Dockerfile "$context/"
docker build "$@" "$context"
