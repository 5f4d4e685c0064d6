#!/usr/bin/env bash
# Compares the public API with its record in this folder. With "update", records what was added.
set -euo pipefail
cd "$(dirname "$0")/.."
export LC_ALL=C
mode=${1:?give check or update}
buf=ts-extension/node_modules/.bin/buf

# TypeScript orders a union of literals by when it met each one, which any edit can change.
sort_unions() {
  node -e 'const text = require("fs").readFileSync(0, "utf8");
    process.stdout.write(text.replace(/"\w*"( \| "\w*")+/g, (union) => union.split(" | ").sort().join(" | ")))' | sort -u
}

now=$(mktemp -d)
trap 'rm -rf "$now"' EXIT
for list in go commands settings; do
  CGO_ENABLED=0 go run -trimpath -tags embedengine ./internal/dev/tools/api "$list" | sort -u >"$now/$list.txt"
done
node ts-extension/scripts/api.js | sort_unions >"$now/typescript.txt"
$buf build --exclude-source-info -o "$now/proto.binpb"

broken='' added=''
for file in "$now"/*; do
  record=api/${file##*/}
  if cmp -s "$record" "$file"; then continue; fi
  added=1
  if [ ! -e "$record" ]; then
    echo "$record: missing"
  elif [[ $record = *.binpb ]]; then
    echo "$record: the protos have changed"
    $buf breaking --against "$record" || broken=1
  else
    comm -23 "$record" "$file" | sed "s|^|$record: removed: |" | grep . && broken=1
    comm -13 "$record" "$file" | sed "s|^|$record: added: |"
  fi
done

# Editing the record does not get round a release.
while read -r commit; do
  released=$(api/build-release.sh "$commit")/api
  for file in "$now"/*.txt; do
    sort_unions <"$released/${file##*/}" | comm -23 - <(sort_unions <"$file") |
      sed "s|^|released in ${commit:0:7}, and removed: |" | grep . && broken=1
  done
  $buf breaking --against "$released/proto.binpb" || broken=1
done <api/released.txt

if [ -n "$broken" ]; then
  echo "this breaks the recorded API: see api/README.md" >&2 && exit 1
elif [ "$mode" = update ]; then
  cp "$now"/* api/
elif [ -n "$added" ]; then
  echo "the API has grown: run make api and commit" >&2 && exit 1
fi
