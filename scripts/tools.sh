#!/usr/bin/env bash
# Usage: TOOLS=folder tools.sh PROGRAM...
# Puts fixed versions of programs in $TOOLS, as any user. Each comes from the first source that has
# it: conda-forge, its makers' release with its checksum verified, Debian, or else PATH.
set -euo pipefail

readonly HELM=4.2.0 KUSTOMIZE=5.8.1 KUBECTL=1.34.3 HELMFILE=1.5.2 KIND=0.31.0
readonly REGISTRY=2.8.3 SHELLCHECK=0.11.0 ACTIONLINT=1.7.12 SOPS=3.13.1

os=$(uname -s | tr '[:upper:]' '[:lower:]')
arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')

has() { command -v "$1" >/dev/null; }

# Sets the program's version and its sources. `sums` is the address of the release's checksums.
describe() {
  local github=https://github.com
  conda='' debian='' url='' sums='' member=$1
  case $1 in
    helm)
      version=$HELM conda=kubernetes-helm member=$os-$arch/helm
      url=https://get.helm.sh/helm-v$version-$os-$arch.tar.gz sums=$url.sha256sum ;;
    kustomize)
      version=$KUSTOMIZE conda=kustomize
      url=$github/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv$version
      sums=$url/checksums.txt url=$url/kustomize_v${version}_${os}_$arch.tar.gz ;;
    kubectl)
      version=$KUBECTL conda=kubernetes-client
      url=https://dl.k8s.io/release/v$version/bin/$os/$arch/kubectl sums=$url.sha256 ;;
    helmfile)
      version=$HELMFILE conda=helmfile
      url=$github/helmfile/helmfile/releases/download/v$version/helmfile_$version
      sums=${url}_checksums.txt url=${url}_${os}_$arch.tar.gz ;;
    sops)
      version=$SOPS conda=go-sops
      url=$github/getsops/sops/releases/download/v$version/sops-v$version
      sums=$url.checksums.txt url=$url.$os.$arch ;;
    kind)
      version=$KIND conda=kubernetes-kind
      url=$github/kubernetes-sigs/kind/releases/download/v$version/kind-$os-$arch sums=$url.sha256sum ;;
    actionlint)
      version=$ACTIONLINT conda=actionlint
      url=$github/rhysd/actionlint/releases/download/v$version/actionlint_$version
      sums=${url}_checksums.txt url=${url}_${os}_$arch.tar.gz ;;
    shellcheck) version=$SHELLCHECK conda=shellcheck debian=shellcheck ;;
    docker-registry)
      version=$REGISTRY debian=docker-registry member=registry
      if ! has apt-get; then
        url=$github/distribution/distribution/releases/download/v$version
        url=$url/registry_${version}_${os}_$arch.tar.gz sums=$url.sha256
      fi ;;
    *) echo "tools.sh: unknown program $1" >&2; exit 2 ;;
  esac
}

# Each from_* function leaves the program at $work/program, or fails.

from_conda() {
  local client prefix=$work/env
  [[ $conda ]] || return 1
  for client in micromamba mamba conda pixi; do
    has $client || continue
    rm -rf "$prefix"
    if [[ $client == pixi ]]; then
      pixi init --channel conda-forge "$prefix" &&
        pixi add --manifest-path "$prefix/pixi.toml" "$conda==$version" &&
        cp "$prefix/.pixi/envs/default/bin/$1" "$work/program" && return
    else
      $client create --yes --quiet --override-channels --channel conda-forge --prefix "$prefix" "$conda=$version" &&
        cp "$prefix/bin/$1" "$work/program" && return
    fi
  done
  return 1
}

download() { curl --fail --silent --show-error --location --connect-timeout 15 --retry 2 --output "$2" "$1"; }

from_release() {
  local expected actual
  [[ $url ]] && download "$sums" "$work/sums" && download "$url" "$work/download" || return 1
  expected=$(awk -v file="${url##*/}" 'NF == 1 || $2 == file || $2 == "*" file { print $1; exit }' "$work/sums")
  actual=$(if has sha256sum; then sha256sum; else shasum -a 256; fi <"$work/download")
  if [[ ${actual%% *} != "$expected" ]]; then
    echo "$url does not match its published checksum"
    return 1
  fi
  case $url in
    *.tar.gz) tar -xzOf "$work/download" "$member" >"$work/program" ;;
    *) mv "$work/download" "$work/program" ;;
  esac
}

from_debian() {
  [[ $debian ]] && "$(dirname "$0")/unpack-debian.sh" "$debian" "$work/debian" &&
    cp "$work/debian/usr/bin/$1" "$work/program"
}

mkdir -p "${TOOLS:?name the folder for the programs}"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

for name; do
  describe "$name"
  stamp=$TOOLS/.$name.version
  [[ -x $TOOLS/$name && -f $stamp && $(<"$stamp") == "$version" ]] && continue
  echo "Fetching $name into $TOOLS" >&2
  work=$scratch/$name
  mkdir "$work"
  if { from_conda "$name" || from_release || from_debian "$name"; } </dev/null >"$work/log" 2>&1; then
    install -m 755 "$work/program" "$TOOLS/.$name.$$"
    mv "$TOOLS/.$name.$$" "$TOOLS/$name"
    echo "$version" >"$stamp"
  elif has "$name"; then
    tail -n 3 "$work/log" >&2
    echo "warning: cannot fetch $name $version; using $(command -v "$name")" >&2
  else
    tail -n 20 "$work/log" >&2
    echo "error: cannot fetch $name $version" >&2
    echo "hint: install it on PATH, or install micromamba and try again" >&2
    exit 1
  fi
done
