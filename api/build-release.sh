#!/usr/bin/env bash
# Builds a released commit, unless it is in the cache, and prints its folder. Usage: build-release.sh COMMIT
# The folder has the commit's source, its programs in bin/, and its packed npm package in starter/vendor/.
set -euo pipefail
cd "$(dirname "$0")/.."
commit=${1:?usage: build-release.sh COMMIT}
cache=${PLIMSOLL_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/plimsoll}
built=$cache/releases/$commit

build() {
  git cat-file -e "$commit^{commit}" 2>/dev/null || git fetch --quiet origin "$commit" ||
    { echo "this clone lacks the released commit $commit: run git fetch --unshallow" && exit 1; }
  # The daemon uses this cache too, and refuses one that other users can enter.
  (umask 077 && mkdir -p "$cache/releases")
  work=$(mktemp -d "$cache/releases/building.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  git archive "$commit" | tar -x -C "$work"
  MAKEFLAGS='' npm_config_loglevel=error make -s -C "$work" build starter/vendor/plimsoll-sandbox-sdk.tgz
  rm -rf "$work/ts-extension/node_modules" "$work/.tools"
  mv -T "$work" "$built"
}

[ -d "$built" ] || build >&2
echo "$built"
