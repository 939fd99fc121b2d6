#!/usr/bin/env bash
# Usage: image-context.sh KADENZ FOLDER
# Fills FOLDER with the Dockerfile and the files of the controller's image.
set -euo pipefail
umask 022

[[ $(uname -s) == Linux ]] || { echo "error: the image holds this machine's binaries, so build it on Linux" >&2; exit 1; }
root=$2/root
rm -rf "$root"
"$(dirname "$0")/gather.sh" "$root" kadenz="$1" helm="$(command -v helm)" \
  kustomize="$(command -v kustomize)" ssh="$(command -v ssh)"

# The authorities that Stacks trust, beside those in their Secrets.
for bundle in /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/ca-bundle.pem; do
  [[ ! -f $bundle ]] || break
done
install -D -m 644 "$bundle" "$root/etc/ssl/certs/ca-certificates.crt"

echo 'kadenz:x:65532:65532::/tmp:' >"$root/etc/passwd"
echo 'kadenz:x:65532:' >"$root/etc/group"
install -m 644 "$(dirname "$0")/../Dockerfile" "$2/Dockerfile"
