#!/usr/bin/env bash
# Installs the image's conda and npm packages into the root file system at ROOT, which is / by default.
# Usage: install-packages.sh NPM_FOLDER [ROOT]    NPM_FOLDER has the package.json and its lock.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
manifests=${1:?usage: install-packages.sh NPM_FOLDER [ROOT]}
root=${2:-}
prefix=/opt/plimsoll/env
env=$root$prefix
site=$env/lib/python3.12/site-packages

# set-up-image.sh compiles the Python that is kept.
MAMBA_PINNED_PACKAGES=$(paste -sd, "$here/conda-lock.txt") micromamba create -y --no-pyc -p "$env" \
  --relocate-prefix $prefix --override-channels -c conda-forge --file "$here/conda-packages.txt" >/dev/null

# The file REQUESTED says that a Python package was asked for, and is not merely needed by another.
rm -f "$site"/*-info/REQUESTED
sed -n '/^# The model is told/,$ s/^\([a-z0-9][a-z0-9._-]*\).*/\1/p' "$here/conda-packages.txt" | while read -r name; do
  cat "$env/conda-meta/$name"-[0-9]*.json | { grep -oE 'site-packages/[^/"]+\.(dist|egg)-info' || true; } | sort -u | while read -r info; do
    touch "$site/${info#site-packages/}/REQUESTED"
  done
done

# No cell reads these.
rm -rf "$env"/share/{doc,gir-1.0,jupyter,locale,man}
find "$site"/{matplotlib,networkx,numpy,pandas,pyarrow,scipy,sklearn,statsmodels,sympy} -type d -name tests \
  -not -path '*/numpy/_core/tests' -prune -exec rm -rf {} +

mkdir -p "$root/opt/npm"
cp "$manifests"/package.json "$manifests"/package-lock.json "$root/opt/npm"
cache=$(mktemp -d)
trap 'rm -rf "$cache"' EXIT
"$env/bin/node" "$env/lib/node_modules/npm/bin/npm-cli.js" ci --prefix "$root/opt/npm" --cache "$cache" \
  --omit dev --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error >/dev/null
