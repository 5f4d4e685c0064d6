#!/usr/bin/env bash
# Writes conda-lock.txt: the version of every package that conda-packages.txt leads to.
# The versions that are locked already stay. To upgrade a package, first delete its line from the lock.
# Usage: lock-packages.sh [linux/amd64 | linux/arm64]
set -euo pipefail
cd "$(dirname "$0")"

subdir=linux-64
[ "${1:-}" != linux/arm64 ] || subdir=linux-aarch64
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

MAMBA_PINNED_PACKAGES=$(paste -sd, conda-lock.txt) micromamba create --dry-run --json -p "$scratch/env" \
  --platform $subdir --override-channels -c conda-forge --file conda-packages.txt >"$scratch/plan" || true
node - "$scratch/plan" >"$scratch/lock" <<'JS'
const plan = JSON.parse(require("node:fs").readFileSync(process.argv[2]));
if (!plan.success) {
  console.error(plan.log_history?.[0]?.message ?? plan);
  process.exit(1);
}
for (const { name, version } of plan.actions.LINK) console.log(`${name}==${version}`);
JS
LC_ALL=C sort "$scratch/lock" >conda-lock.txt
