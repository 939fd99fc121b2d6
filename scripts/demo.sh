#!/usr/bin/env bash
# Usage: demo.sh KADENZ
# Installs Kafka in a new sandbox in ./.sandbox, and leaves that running.
set -euo pipefail

bin=$(cd "$(dirname "$1")" && pwd)
dir=$PWD/.sandbox
export PATH=$bin:$PATH KUBECONFIG=$dir/kubeconfig

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

kadenz sandbox down --dir "$dir" >/dev/null
show kadenz sandbox up --dir .sandbox
show kadenz install kafka --instance events
show kadenz status --instance events
show kubectl get instances,statefulsets

cat <<TEXT

Kafka was started only once its child, ZooKeeper, was ready. The pods are simulated.

Look around:
  export PATH=$(printf '%q:%q' "$bin" "$TOOLS"):\$PATH KUBECONFIG=$(printf %q "$KUBECONFIG")
  kadenz plan status --instance events
  kadenz update --instance events -p BROKER_COUNT=4
  kubectl get pods,pvc
  kadenz uninstall --instance events

Stop:
  $(printf %q "$bin/kadenz") sandbox down --dir $(printf %q "$dir")
TEXT
