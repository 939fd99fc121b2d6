#!/usr/bin/env bash
# Usage: image-context.sh KADENZ FOLDER
# Fills FOLDER with the Dockerfile and the files of the controller's image.
set -euo pipefail
umask 022

[[ $(uname -s) == Linux ]] || { echo "error: the image holds this machine's binaries, so build it on Linux" >&2; exit 1; }
root=$2/root
rm -rf "$root"
install -D -m 755 "$1" "$root/usr/local/bin/kadenz"
install -D -m 755 "$(command -v helm)" "$root/usr/local/bin/helm"

# The C library comes from this machine too, so it is never older than the binary needs.
for program in "$root"/usr/local/bin/*; do
  { ldd "$program" 2>/dev/null || true; } | awk '{ for (i = 1; i <= NF; i++) if ($i ~ /^\//) print $i }' |
    while read -r library; do install -D -m 755 "$library" "$root$library"; done
done

install -d -m 1777 "$root/tmp"
install -d "$root/etc"
echo 'kadenz:x:65532:65532::/tmp:' >"$root/etc/passwd"
echo 'kadenz:x:65532:' >"$root/etc/group"
install -m 644 "$(dirname "$0")/../Dockerfile" "$2/Dockerfile"
