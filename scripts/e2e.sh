#!/usr/bin/env bash
# Usage: e2e.sh prepare | run [TEST]
# Runs the kind suite in a cluster of its own. After `prepare`, `run` needs no network and uses the
# assembled images; without it, or with E2E_IMAGES=upstream, the packages' default images.
# E2E_KEEP=1 keeps the cluster.
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022

mkdir -p "$CARGO_TARGET_DIR/e2e"
out=$(cd "$CARGO_TARGET_DIR/e2e" && pwd)
cluster=kadenz-e2e-$$
suite=("$CARGO" test --locked --package kadenz-tests --test kind)

say() { echo "e2e: $*" >&2; }

build() {
  scripts/tools.sh helm kustomize kubectl kind
  scripts/sshd.sh
  "${suite[@]}" --no-run
  scripts/image-context.sh "$CARGO_TARGET_DIR/debug/kadenz-under-test" "$out/kadenz"
  assemble_git
}

assemble_git() {
  local root=$out/git/root unpacked=$TOOLS/.openssh sshd part
  rm -rf "$root"
  sshd=$(PATH=$unpacked/usr/sbin:/usr/sbin command -v sshd)
  LD_LIBRARY_PATH=$(echo "$unpacked"/usr/lib/*-linux-*) scripts/gather.sh "$root" sshd="$sshd" \
    sh=/bin/sh git="$(command -v git)" git-upload-pack="$(command -v git)"
  # From 9.8 on it is several programs, which it looks for in their usual place.
  for part in "${sshd%/sbin/sshd}"/lib{,exec}/openssh/sshd-*; do
    [[ -f $part ]] || continue
    LD_LIBRARY_PATH=$(echo "$unpacked"/usr/lib/*-linux-*) scripts/gather.sh "$root" "${part##*/}=$part"
    install -D -m 755 "$part" "$root${part#"$unpacked"}"
  done
  echo 'git:*:1000:1000::/tmp:/usr/local/bin/sh' >"$root/etc/passwd"
}

assemble_kafka() {
  local context=$out/kafka modules=java.se,jdk.crypto.ec,jdk.management,jdk.security.auth,jdk.unsupported
  if cmp -s tests/images/kafka/pom.xml "$context/pom.xml"; then return; fi
  if ! command -v mvn jlink | awk 'END { exit NR != 2 }'; then
    say "assembling the Kafka image needs Maven and a JDK; with a registry in reach, run only make e2e-kind"
    exit 1
  fi
  rm -rf "$context"
  mvn --batch-mode --quiet --file tests/images/kafka/pom.xml \
    org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies \
    -DincludeScope=runtime "-DoutputDirectory=$context/libs"
  jlink --add-modules $modules --no-header-files --no-man-pages --output "$context/java"
  cp tests/images/kafka/pom.xml "$context/"
}

prepare() {
  build
  assemble_kafka
  scripts/tools.sh docker-registry
  install -D -m 755 "$(command -v docker-registry)" "$out/registry/registry"
  say "prepared"
}

# Usage: load NAME DOCKERFILE. Builds the context NAME into the cluster, and prints the image's name.
load() {
  local image=kadenz-e2e/$1:dev
  docker build --quiet --tag "$image" --file "$2" "$out/$1" >&2 &&
    kind load docker-image --name "$cluster" "$image" >&2 &&
    echo "$image"
}

finish() {
  if (($? != 0)) && kind export logs --name "$cluster" "$out/logs" >/dev/null; then
    # Without the context, a cluster that never came up would send kubectl to its default server.
    for kind in pods events instances; do
      kubectl --context "kind-$cluster" get $kind --all-namespaces --output yaml &>"$out/logs/$kind.yaml" || true
    done
    say "the logs are in $out/logs"
  fi
  if [[ ${E2E_KEEP:-} ]]; then
    export -p | grep -E ' (KADENZ_E2E_[A-Z_]+|KUBECONFIG)=' >"$out/env"
    say "kept the cluster. After \`source $out/env\`:"
    say "  test again: ${suite[*]} -- --ignored --test-threads 1"
    say "  remove it:  kind delete cluster --name $cluster"
  else
    kind delete cluster --name "$cluster"
  fi
}

run() {
  local images=upstream
  [[ ! -f $out/kafka/pom.xml ]] || images=assembled
  images=${E2E_IMAGES:-$images}
  [[ $images == upstream || $images == assembled ]] || { say "E2E_IMAGES is upstream or assembled"; exit 2; }
  docker version >/dev/null || { say "this needs a Docker engine"; exit 1; }
  build
  say "using the $images images of Kafka and the registry"

  export KUBECONFIG=$out/kubeconfig KADENZ_E2E_KUBECONFIG=$out/kubeconfig
  rm -rf "$out/logs" "$KUBECONFIG"
  trap finish EXIT
  kind create cluster --name "$cluster" --retain --wait 5m ${KIND_NODE_IMAGE:+--image "$KIND_NODE_IMAGE"}
  KADENZ_E2E_IMAGE=$(load kadenz Dockerfile)
  KADENZ_E2E_GIT_IMAGE=$(load git tests/images/git/Dockerfile)
  if [[ $images == assembled ]]; then
    KADENZ_E2E_KAFKA_IMAGE=$(load kafka tests/images/kafka/Dockerfile)
    KADENZ_E2E_REGISTRY_IMAGE=$(load registry tests/images/registry/Dockerfile)
    kind load docker-image --name "$cluster" busybox:stable
  fi
  export KADENZ_E2E_IMAGE KADENZ_E2E_GIT_IMAGE KADENZ_E2E_KAFKA_IMAGE KADENZ_E2E_REGISTRY_IMAGE
  "${suite[@]}" -- --ignored --test-threads 1 --nocapture "$@"
}

case ${1:-} in
  prepare | run) "$@" ;;
  *) say "usage: e2e.sh prepare | run [TEST]"; exit 2 ;;
esac
