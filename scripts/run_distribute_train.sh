#!/usr/bin/env bash
# Trains with several workers on this computer, under msrun. The second argument is their number,
# or an Ascend rank table. RECIPE picks the recipe, and MASTER_PORT the workers' meeting port.
set -euo pipefail
# shellcheck source=scripts/environment.sh
. "$(dirname "$0")/environment.sh"

[ $# -ge 2 ] || fail "usage: bash $0 DATASET RANK_SIZE|RANK_TABLE_FILE [--KEY=VALUE ...]"
[ -d "$1" ] || fail "There is no data folder $1."
launch=()
keys=(--data_dir="$1" --is_distributed=true)
if [ -f "$2" ]; then
  workers=$(grep -o '"rank_id"' "$2" | wc -l) || fail "$2 is not a rank table: it has no rank_id."
  launch+=(--rank_table_file="$2")
  keys+=(--device_target=Ascend)
elif [[ $2 =~ ^[1-9][0-9]*$ ]]; then
  workers=$2
else
  fail "'$2' is neither a number of workers nor a rank table file."
fi
use_host_environment
logs=${LOG_DIR:-runs/workers}
echo "Each worker's output is in $logs." >&2
launch+=(--worker_num="$workers" --local_worker_num="$workers" --join=True --log_dir="$logs")
launch+=(--master_addr=127.0.0.1 --master_port="${MASTER_PORT:-8118}" --tail_worker_log=0)
export LOCAL_WORLD_SIZE=$workers
# msrun takes any other first word, even a path to Python, for a script.
PATH=$(dirname "$PYTHON"):$PATH exec msrun "${launch[@]}" python -m train "${RECIPE:-mask}" "${keys[@]}" "${@:3}"
