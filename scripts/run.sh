#!/usr/bin/env bash
# Sets up what is missing, then runs edge_app with the arguments given, or else the demo.
set -euo pipefail
# shellcheck source=scripts/environment.sh
. "$(dirname "$0")/environment.sh"

use_environment .venv
if [ ! -e "$ROOT/.venv/tried-lite" ] && [ "${1:-}" != install-lite ]; then
  "$PYTHON" -m edge_app install-lite >&2 ||
    echo "Going on with ONNX Runtime. To try again: bash scripts/run.sh install-lite" >&2
  touch "$ROOT/.venv/tried-lite"
fi
[ $# -gt 0 ] || set -- --camera demo
exec "$PYTHON" -m edge_app "$@"
