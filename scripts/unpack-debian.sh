#!/usr/bin/env bash
# Usage: unpack-debian.sh PACKAGE FOLDER
# Unpacks a Debian package without installing it, so that no service starts and root is not needed.
set -euo pipefail

command -v apt-get >/dev/null || { echo "there is no apt-get to fetch $1 with" >&2; exit 1; }
mkdir -p "$2"
folder=$(cd "$2" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# The system's lists may be absent or stale, and only root can renew those.
if ! apt-get download "$1"; then
  mkdir -p {lists,archives}/partial
  own_lists=(-o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch")
  apt-get "${own_lists[@]}" update || true
  apt-get "${own_lists[@]}" download "$1"
fi
dpkg-deb --extract ./*.deb "$folder"
