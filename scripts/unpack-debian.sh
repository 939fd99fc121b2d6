#!/usr/bin/env bash
# Usage: unpack-debian.sh [--with-dependencies] PACKAGES FOLDER
# Unpacks Debian packages without installing them, so that no service starts and root is not needed.
# Their dependencies are those that the system lacks.
set -euo pipefail

with_dependencies=''
[[ $1 != --with-dependencies ]] || { with_dependencies=1 && shift; }
read -ra wanted <<<"$1"

command -v apt-get >/dev/null || { echo "there is no apt-get to fetch $1 with" >&2; exit 1; }
mkdir -p "$2"
folder=$(cd "$2" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# The arguments are options of apt-get.
download() {
  local missing packages=("${wanted[@]}")
  if [[ $with_dependencies ]]; then
    missing=$(apt-get "$@" --simulate --no-install-recommends install "${wanted[@]}") || return
    mapfile -t packages < <(awk '$1 == "Inst" { print $2 }' <<<"$missing")
  fi
  apt-get "$@" download "${packages[@]}"
}

# The system's lists may be absent or stale, and only root can renew those.
if ! download; then
  rm -f ./*.deb
  mkdir -p {lists,archives}/partial
  own_lists=(-o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch")
  apt-get "${own_lists[@]}" update || true
  download "${own_lists[@]}"
fi
for package in ./*.deb; do
  dpkg-deb --extract "$package" "$folder"
done
