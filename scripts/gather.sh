#!/usr/bin/env bash
# Usage: gather.sh ROOT NAME=PROGRAM...
# Copies programs into an image's /usr/local/bin, with the libraries that they load. The C library
# comes from this machine too, so it is never older than they need.
set -euo pipefail

root=$1
shift
for named; do
  program=${named#*=}
  [[ -x $program ]] || { echo "error: the image needs the program ${named%%=*}" >&2; exit 1; }
  install -D -m 755 "$program" "$root/usr/local/bin/${named%%=*}"
  { ldd "$program" 2>/dev/null || true; } | awk '{ for (i = 1; i <= NF; i++) if ($i ~ /^\//) print $i }' |
    while read -r library; do
      case $library in
        /lib* | /usr/lib*) install -D -m 755 "$library" "$root$library" ;;
        *) install -D -m 755 "$library" "$root/usr/lib/${library##*/}" ;;
      esac
    done
done
install -d -m 1777 "$root/tmp"
install -d "$root/etc"
