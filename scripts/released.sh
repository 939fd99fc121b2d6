#!/usr/bin/env bash
# Usage: released.sh COMMIT
# Builds kadenz as it was at COMMIT, in a cache folder, and prints the path of the binary.
set -euo pipefail
cd "$(dirname "$0")/.."

commit=$1
cache=${XDG_CACHE_HOME:-$HOME/.cache}/kadenz/released/$commit

if [[ ! -d $cache/source ]]; then
  if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
    echo "error: this clone lacks the released commit $commit" >&2
    echo "hint: git fetch --unshallow brings it; make test checks its saved state without it" >&2
    exit 1
  fi
  mkdir -p "$cache"
  # Moved into place whole, so that an interrupted run leaves no half of it.
  partial=$(mktemp -d "$cache/partial.XXXXXX")
  git archive "$commit" | tar -x -C "$partial"
  mv "$partial" "$cache/source"
fi

cd "$cache/source"
CARGO_INCREMENTAL=0 CARGO_TARGET_DIR=$cache/target "${CARGO:-cargo}" build --locked --package kadenz >&2
echo "$cache/target/debug/kadenz"
