#!/usr/bin/env bash
# Builds the sandbox image on the engine that the docker command uses. Arguments go to `docker build`.
set -euo pipefail
cd "$(dirname "$0")/.."

arch=$(docker/target-arch.sh "$@")

context=$(mktemp -d)
trap 'rm -rf "$context"' EXIT

docker/gather.sh "$arch" "$context"
cp docker/Dockerfile "$context/"
docker build "$@" "$context"
