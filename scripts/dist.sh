#!/usr/bin/env bash
# Usage: dist.sh [archive | index]
# Makes the files of a release in $CARGO_TARGET_DIR/dist. With no argument, it does both steps.
#   archive  Builds kadenz for this machine, packs it, and checks the binary in the archive.
#   index    Writes SHA256SUMS and the krew manifest, for this version's archives of any platform.
#            DOWNLOAD_URL is the folder from which they will be served.
# It keeps to bash 3.2, which macOS has.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

cargo=${CARGO:-cargo}
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}
mkdir -p "$CARGO_TARGET_DIR/dist"
out=$(cd "$CARGO_TARGET_DIR/dist" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
os=$(uname -s | tr '[:upper:]' '[:lower:]')
cpu=$(uname -m | sed 's/arm64/aarch64/')
name=kadenz-$version-$os-$(echo "$cpu" | sed 's/x86_64/amd64/; s/aarch64/arm64/')

has() { command -v "$1" >/dev/null; }
sha256() { if has sha256sum; then sha256sum "$@"; else shasum -a 256 "$@"; fi; }

# Usage: fail ERROR [HINT]
fail() {
  echo "error: $1" >&2
  [[ -z ${2:-} ]] || echo "hint: $2" >&2
  exit 1
}

add_rust_target() {
  [[ ! -d $(rustc --print target-libdir --target "$target") ]] || return 0
  rustup target add "$target" ||
    fail "Rust lacks the target $target" "install Rust with rustup, which can add it"
}

# ring and mimalloc hold C, which must be compiled against musl's headers. Rust brings the library.
use_musl_headers() {
  local compiler=cc flags='' musl=${XDG_CACHE_HOME:-$HOME/.cache}/kadenz/musl-$cpu
  if has musl-gcc; then
    compiler='musl-gcc'
  elif [[ $(cc -dumpmachine) != *musl* ]]; then
    if [[ ! -d $musl ]]; then
      echo "Fetching musl's headers into $musl" >&2
      if ! scripts/unpack-debian.sh musl-dev "$scratch/musl" </dev/null >"$scratch/log" 2>&1; then
        tail -n 20 "$scratch/log" >&2
        fail "cannot fetch musl's headers" "install your system's package that has musl-gcc"
      fi
      # Moved into place whole, so that an interrupted run leaves no half of it.
      mkdir -p "$musl.$$"
      cp -RL "$scratch/musl/usr/include/$cpu-linux-musl/." "$musl.$$"
      mv "$musl.$$" "$musl"
    fi
    flags="-nostdinc -isystem '$musl' -isystem '$(cc -print-file-name=include)'"
  fi

  # GCC's helpers for atomics on Arm call into glibc.
  [[ $cpu != aarch64 ]] || flags="$flags -mno-outline-atomics"
  export "CC_${target//-/_}=$compiler" "CFLAGS_${target//-/_}=$flags" CC_SHELL_ESCAPED_FLAGS=1
}

# Sets `target`. A static glibc would still load the host's modules to look a name up, so Linux gets musl.
build() {
  case $os-$cpu in
    linux-x86_64 | linux-aarch64) target=$cpu-unknown-linux-musl ;;
    darwin-x86_64 | darwin-aarch64) target=$cpu-apple-darwin ;;
    *) fail "kadenz has no archive for $os on $cpu" "try cargo install --locked --path crates/kadenz" ;;
  esac
  add_rust_target
  [[ $os != linux ]] || use_musl_headers
  "$cargo" build --locked --release --package kadenz --target "$target"
}

# Usage: pack BINARY ARCHIVE
pack() {
  local folder=$scratch/packed/$name owner=(--uid 0 --gid 0)
  mkdir -p "$folder/completions"
  install -m 755 "$1" "$folder/kadenz"
  install -m 644 LICENSE "$folder/LICENSE"
  "$folder/kadenz" completion bash >"$folder/completions/kadenz.bash"
  "$folder/kadenz" completion zsh >"$folder/completions/_kadenz"
  "$folder/kadenz" completion fish >"$folder/completions/kadenz.fish"

  # Root, unpacking it, would otherwise give the files to whoever has the builder's id.
  [[ $(tar --version) != *GNU* ]] || owner=(--owner 0 --group 0)
  COPYFILE_DISABLE=1 tar -c "${owner[@]}" --numeric-owner -f - -C "$scratch/packed" "$name" | gzip -9n >"$2"
}

# Usage: check ARCHIVE. Runs its binary away from the checkout, with no variable and an empty home.
check() {
  local folder=$scratch/unpacked/$name said needed
  mkdir "$scratch/unpacked" "$scratch/home"
  tar -xzf "$1" -C "$scratch/unpacked"
  unpacked() (cd "$scratch/home" && env -i HOME="$PWD" "$folder/kadenz" "$@")

  said=$(unpacked --version)
  [[ $said == "kadenz $version" ]] || fail "the binary says that it is $said, not $version"
  said=$(unpacked render kafka)
  [[ $said == *"kind: StatefulSet"* ]] || fail "the binary does not render the built-in package kafka"
  bash -n "$folder/completions/kadenz.bash"

  if [[ $os == linux ]]; then
    needed=$(readelf --program-headers --dynamic "$folder/kadenz" | awk '/INTERP|NEEDED/')
  else
    needed=$(otool -L "$folder/kadenz" | awk 'NR > 1 && $1 !~ "^/(usr/lib|System)/"')
  fi
  [[ -z $needed ]] || fail "the binary loads libraries that its users may lack:"$'\n'"$needed"
}

archive() {
  rm -f "$out/$name.tar.gz"
  build
  pack "$CARGO_TARGET_DIR/$target/release/kadenz" "$scratch/$name.tar.gz"
  check "$scratch/$name.tar.gz"
  mv "$scratch/$name.tar.gz" "$out/"
  echo "Wrote $out/$name.tar.gz. Its binary runs outside the checkout, and needs no library beside it."
}

# Usage: krew_manifest URL <CHECKSUMS
krew_manifest() {
  local sum file folder platform
  cat <<YAML
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: kadenz
spec:
  version: v$version
  shortDescription: Install stacks whose parts depend on each other
  description: |
    Installs and runs stacks of Helm charts, kustomizations, manifests and
    operator packages. Each part starts once those that it needs are healthy,
    gets their addresses and passwords, and is removed before them.
  caveats: |
    Charts need the helm program on PATH.
  platforms:
YAML
  while read -r sum file; do
    folder=${file%.tar.gz}
    platform=${folder#"kadenz-$version-"}
    cat <<YAML
    - selector:
        matchLabels: {os: ${platform%-*}, arch: ${platform#*-}}
      uri: "$1/$file"
      sha256: "$sum"
      files:
        - {from: $folder/kadenz, to: .}
        - {from: $folder/LICENSE, to: .}
      bin: kadenz
YAML
  done
}

index() {
  local url=${DOWNLOAD_URL:-https://downloads.example.org/kadenz/v$version} archives
  cd "$out"
  shopt -s nullglob
  archives=("kadenz-$version"-{darwin,linux}-*.tar.gz)
  ((${#archives[@]})) || fail "$out holds no archive of version $version" "run make dist"

  sha256 "${archives[@]}" | krew_manifest "${url%/}" >kadenz.yaml
  # The release workflow puts the controller's images beside the archives.
  sha256 "${archives[@]}" "kadenz-$version"-image-*.tar.gz >SHA256SUMS
  echo "Wrote SHA256SUMS and the krew manifest kadenz.yaml in $out."
  [[ ${DOWNLOAD_URL:-} ]] || echo "note: the manifest's addresses are placeholders; DOWNLOAD_URL sets them" >&2
}

case ${1:-} in
  archive | index) "$1" ;;
  '') archive; index ;;
  *) echo "usage: dist.sh [archive | index]" >&2; exit 2 ;;
esac
