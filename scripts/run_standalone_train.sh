#!/usr/bin/env bash
# Trains on one device. RECIPE in the environment picks the recipe; the default is mask.
set -euo pipefail
# shellcheck source=scripts/environment.sh
. "$(dirname "$0")/environment.sh"

[ $# -ge 1 ] || fail "usage: bash $0 DATASET [--KEY=VALUE ...]"
[ -d "$1" ] || fail "There is no data folder $1."
use_host_environment
exec "$PYTHON" -m train "${RECIPE:-mask}" --data_dir="$1" "${@:2}"
