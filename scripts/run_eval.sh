#!/usr/bin/env bash
# Scores a checkpoint or a bundle on a data set. A checkpoint is exported first, so the figures
# are those of the code and the model that ship. Further flags go to `edge_app eval`.
set -euo pipefail
# shellcheck source=scripts/environment.sh
. "$(dirname "$0")/environment.sh"

[ $# -ge 2 ] || fail "usage: bash $0 DATASET CHECKPOINT|BUNDLE [FLAGS ...]"
model=$2
if [ ! -f "$model" ]; then
  exec bash "$ROOT/scripts/run.sh" eval "$1" --model "$model" "${@:3}"
fi
use_host_environment
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$PYTHON" -m export --ckpt_file "$model" --file_name "$scratch/model" >/dev/null
"$PYTHON" -m edge_app eval "$1" --model "$scratch/model" "${@:3}"
