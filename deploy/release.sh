#!/usr/bin/env bash
# Fills dist/ with an archive for each OS/ARCH given, and their checksums. Run it with `make release`.
set -euo pipefail
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || { echo "usage: $0 OS/ARCH..." >&2 && exit 2; }

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir "$stage/dist"

for target; do
  name=plimsoll-${target/\//-}
  # -buildvcs gives the programs their version, whatever GOFLAGS says.
  CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} go build -trimpath -tags embedengine -buildvcs=auto -ldflags='-s -w' \
    -o "$stage/$name/" ./cmd/plimsoll ./cmd/plimsolld ./cmd/plimsoll-attest
  cp LICENSE NOTICE README.md "$stage/$name/"
  chmod -R u=rwX,go=rX "$stage/$name"
  # Unpacked by root, the files would otherwise belong to whoever has the builder's uid.
  tar -czf "$stage/dist/$name.tar.gz" --owner=0 --group=0 --numeric-owner -C "$stage" "$name"
done

sum=(sha256sum)
command -v sha256sum >/dev/null || sum=(shasum -a 256)
(cd "$stage/dist" && "${sum[@]}" -- *.tar.gz >SHA256SUMS)
rm -rf dist
mv "$stage/dist" dist
cat dist/SHA256SUMS
