#!/usr/bin/env bash
# Prints the architecture, as GOARCH names it, of the image that `docker build ARGUMENTS...` would make.
set -euo pipefail

platform=${DOCKER_DEFAULT_PLATFORM:-}
while [ $# -gt 0 ]; do
  case $1 in
  --platform) platform=${2:-} ;;
  --platform=*) platform=${1#*=} ;;
  esac
  shift
done
[ -n "$platform" ] || platform=$(docker version --format '{{.Server.Arch}}')

case ${platform#linux/} in
amd64 | amd64/v[1-4] | x86_64) echo amd64 ;;
arm64 | arm64/v8 | aarch64) echo arm64 ;;
*) echo "the platform is \"$platform\", and must be one of linux/amd64 and linux/arm64" >&2 && exit 1 ;;
esac
