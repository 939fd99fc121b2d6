#!/usr/bin/env bash
# Usage: TOOLS=folder sshd.sh
# Puts a program `sshd` in $TOOLS that any user can run with -i, with `ssh` and `ssh-keygen` if the
# system has none. They are Debian's, unpacked and not installed, or else the system's own.
set -euo pipefail

home=${TOOLS:?name the folder for the programs}/.openssh
[[ -x $TOOLS/sshd && -d $home ]] && exit
echo "Fetching sshd into $TOOLS" >&2
rm -rf "$home"
mkdir -p "$home"

unpack() { "$(dirname "$0")/unpack-debian.sh" "$1" "$home" </dev/null >"$home/log" 2>&1; }
found() { find "$home" -name "$1" -not -type d -not -path '*/etc/*' -not -path '*/share/*' | head -n 1; }
fail() { echo "error: cannot fetch $1" >&2 && tail -n 5 "$home/log" >&2 && echo "hint: install $2" >&2 && exit 1; }

server=$(PATH=$PATH:/usr/sbin type -ap sshd | grep -vxF "$TOOLS/sshd" | head -n 1) || true
if [[ ! $server ]]; then
  { unpack openssh-server && unpack libwrap0; } || fail sshd "the OpenSSH server; it need not run"
  # Only newer releases need it.
  unpack libwtmpdb0 || true
  server=$(found sshd)
fi
if ! command -v ssh ssh-keygen >/dev/null; then
  unpack openssh-client || fail ssh "the OpenSSH client"
  for library in libfido2-1 libcbor0.8 libedit2; do unpack $library || true; done
  ln -sf "$(found ssh)" "$(found ssh-keygen)" "$TOOLS"
fi

# For root it insists on an empty folder and an account of its own, which a preloaded library supplies.
preload=''
if [[ $(id -u) == 0 ]] && ! id sshd >/dev/null 2>&1; then
  unpack libnss-wrapper || fail libnss-wrapper "the OpenSSH server, or run the tests as another user"
  { cat /etc/passwd && echo 'sshd:x:65533:65533::/run/sshd:/bin/false'; } >"$home/passwd"
  preload="LD_PRELOAD='$(found libnss_wrapper.so)' NSS_WRAPPER_PASSWD='$home/passwd' NSS_WRAPPER_GROUP=/etc/group"
fi

# From 9.8 on it is several programs.
parts=''
for part in Session Auth; do
  path=$(found "sshd-${part,}")
  [[ ! $path ]] || parts+=" -o 'Sshd${part}Path=$path'"
done

cat >"$home/wrapper" <<WRAPPER
#!/bin/sh
[ "\$(id -u)" != 0 ] || mkdir -p /run/sshd
exec env LD_LIBRARY_PATH='$(echo "$home"/usr/lib/*-linux-*)' $preload '$server'$parts "\$@"
WRAPPER
install -m 755 "$home/wrapper" "$TOOLS/sshd"
