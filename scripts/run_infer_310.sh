#!/usr/bin/env bash
# Scores a MINDIR file on a COCO data set, and writes the figures to acc.log.
#
# MINDIR_PATH is a bundle, a file that `export` wrote beside one, a file with a model.yaml, or a
# bare ModelZoo r1.9 YOLOv5, whose classes are then taken from ANN_FILE.
set -euo pipefail
# shellcheck source=scripts/environment.sh
. "$(dirname "$0")/environment.sh"

if [ $# -lt 4 ] || [ $# -gt 5 ]; then
  fail "usage: bash $0 MINDIR_PATH DATA_PATH ANN_FILE DVPP|CPU [DEVICE_ID]"
fi
mode=$(echo "$4" | tr '[:upper:]' '[:lower:]')
[ "$mode" = dvpp ] || [ "$mode" = cpu ] || fail "The fourth argument is DVPP or CPU, not '$4'."

app=(bash "$ROOT/scripts/run.sh")
if command -v aipro-watch >/dev/null; then
  app=(aipro-watch) # What push.sh installed, which has the vendor's Lite and CANN's environment.
fi
figures=$("${app[@]}" eval "$2" --labels "$3" --model "$1" --preset modelzoo-yolov5 \
  --preprocess "$mode" --device-id "${5:-0}")
echo "$figures" | tee acc.log
