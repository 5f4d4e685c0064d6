#!/usr/bin/env bash
# Builds the gVisor that docker/gvisor/go.mod pins, unless it is in the cache, and prints its folder.
# The folder has the layout of an official release: runsc, the containerd shim, and gvisor-bin/.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cd "$here/gvisor"
# sudo leaves Go's usual folder off the path.
PATH=$PATH:/usr/local/go/bin

die() {
  echo "build-gvisor: $*" >&2
  exit 1
}

[ "$(uname -s)" = Linux ] || die "gVisor runs only on Linux"

module=gvisor.dev/gvisor
version=$(grep -oE "$module v[^ ]+" go.mod | cut -d' ' -f2)
inputs=$(cat go.mod go.sum "$here/build-gvisor.sh" | sha256sum | cut -c1-12)
cache=${PLIMSOLL_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/plimsoll}
built=$cache/gvisor/$(uname -m)-$inputs

build() {
  local instead="Or give install-gvisor.sh an official release, with --file."
  command -v go >/dev/null || die "go is not on PATH. Under sudo, run: sudo env \"PATH=\$PATH\" ... $instead"
  command -v gcc >/dev/null || die "gcc is not on PATH. Three of gVisor's helpers are written in C. $instead"
  echo "building gVisor $version, which takes a few minutes the first time" >&2

  # The daemon uses this cache too, and refuses one that other users can enter.
  (umask 077 && mkdir -p "$cache/gvisor")
  work=$(mktemp -d "$cache/gvisor/building.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  mkdir "$work/gvisor-bin"

  # The go command fetches the toolchain that go.mod names, if this machine's is older.
  GOTOOLCHAIN=go$(awk '$1 == "go" { print $2 }' go.mod)
  export GOTOOLCHAIN GOWORK=off CGO_ENABLED=0 GOOS=linux
  GOARCH=$(go env GOHOSTARCH)
  export GOARCH
  # Without a version, runsc could not tell its own checkpoints from another build's.
  go build -trimpath -buildvcs=false -ldflags "-s -w -X $module/runsc/version.version=$version" \
    -o "$work/" $module/runsc $module/runsc/cmd/sentry $module/shim
  mv "$work/sentry" "$work/gvisor-bin/gvisor_sentry"
  mv "$work/shim" "$work/containerd-shim-runsc-v1"

  local source helper
  source=$(go list -m -f '{{.Dir}}' $module)/runsc
  for helper in prewarmer:gvisor-sentry-prewarmer fdparking:runsc-fd-parking procumounter:gvisor-proc-umounter; do
    gcc -O2 -static -nostdlib -ffreestanding -fno-stack-protector -fno-builtin \
      -o "$work/gvisor-bin/${helper#*:}" "$source/${helper%:*}/${helper%:*}.c"
  done

  chmod -R u=rwX,go=rX "$work"
  # The folder appears whole or not at all. If another build got there first, that one serves.
  mv -T "$work" "$built" 2>/dev/null || [ -d "$built" ] || die "cannot write $built"
}

[ -d "$built" ] || build >&2
echo "$built"
