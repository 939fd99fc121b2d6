#!/usr/bin/env bash
# Usage: TOOLS=folder chromium.sh
# Puts a program `chromium` in $TOOLS. It is the system's own Chromium or Chrome, or else Debian's,
# unpacked with the libraries that the system lacks, and not installed.
set -euo pipefail

home=${TOOLS:?name the folder for the programs}/.chromium
[[ -x $TOOLS/chromium ]] && exit
mkdir -p "$TOOLS"

# A snap cannot be given the pipes over which the tests drive it.
own=$(type -ap google-chrome chromium | grep -v '^/snap/' | head -n 1) || true
if [[ $own ]]; then
  ln -sf "$own" "$TOOLS/chromium"
  exit
fi

echo "Fetching chromium into $TOOLS" >&2
rm -rf "$home"
mkdir -p "$home"
if ! "$(dirname "$0")/unpack-debian.sh" --with-dependencies "chromium fonts-inter fonts-dejavu-core" "$home" </dev/null >"$home/log" 2>&1 ||
  [[ ! -x $home/usr/lib/chromium/chromium ]]; then
  tail -n 5 "$home/log" >&2
  echo "error: cannot fetch chromium" >&2
  echo "hint: install Chromium or Chrome on PATH" >&2
  exit 1
fi

cat >"$home/fonts.conf" <<FONTS
<fontconfig>
  <dir>$home/usr/share/fonts</dir>
  <dir>/usr/share/fonts</dir>
  <cachedir>$home/font-cache</cachedir>
  <alias><family>sans-serif</family><prefer><family>Inter</family><family>DejaVu Sans</family></prefer></alias>
  <alias><family>monospace</family><prefer><family>DejaVu Sans Mono</family></prefer></alias>
</fontconfig>
FONTS
libraries=$(printf '%s:' "$home"/usr/lib/*-linux-*{,/pulseaudio} "$home"/lib/*-linux-*)
cat >"$home/wrapper" <<WRAPPER
#!/bin/sh
exec env LD_LIBRARY_PATH='${libraries%:}' FONTCONFIG_FILE='$home/fonts.conf' '$home/usr/lib/chromium/chromium' "\$@"
WRAPPER
install -m 755 "$home/wrapper" "$TOOLS/chromium"
