#!/usr/bin/env bash
# Usage: lint-page.sh
# Checks the format, the lints and the types of the web page's files. Only this needs Node.
set -euo pipefail
cd "$(dirname "$0")/../crates/kadenz-web"

if ! command -v npm >/dev/null; then
  echo "error: there is no npm to fetch TypeScript and Biome with" >&2
  echo "hint: install Node.js 20 or later" >&2
  exit 1
fi
[[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --no-audit --no-fund --ignore-scripts

node_modules/.bin/biome ci --error-on-warnings
node_modules/.bin/tsc
