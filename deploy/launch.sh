#!/bin/bash
# Runs the release that this file is in, with CANN's environment. It is installed as `launch`.
release=$(dirname "$(readlink -f "$0")")

cann=/usr/local/Ascend/ascend-toolkit/set_env.sh
if [ -r "$cann" ]; then
  # It expands variables that may be unset, which is why there is no `set -u` here.
  # shellcheck source=/dev/null
  . "$cann"
fi
# It leaves empty entries, which mean the current folder. Root runs this in one that the service's
# user owns.
for name in PATH PYTHONPATH LD_LIBRARY_PATH; do
  kept=
  IFS=: read -ra folders <<<"${!name}"
  for folder in "${folders[@]}"; do
    case $folder in /*) kept=${kept:+$kept:}$folder ;; esac
  done
  if [ -n "$kept" ]; then export "$name=$kept"; else unset "$name"; fi
done
export PYTHONPATH="$release/app${PYTHONPATH:+:$PYTHONPATH}"
export PYTHONNOUSERSITE=1
# The release is read-only, so compiled Python goes to a cache. Root has one that only it can write.
if [ "$(id -u)" = 0 ]; then
  export PYTHONPYCACHEPREFIX=/opt/aipro-watch/bytecode
else
  export PYTHONPYCACHEPREFIX="${XDG_CACHE_HOME:-$HOME/.cache}/aipro-watch/bytecode"
fi
export AIPRO_WATCH_STATE=/var/lib/aipro-watch
if [ -r "$release/etc/config.yaml" ]; then
  export AIPRO_WATCH_CONFIG="$release/etc/config.yaml"
fi
if [ "$1" = --python ]; then
  exec "$release/env/bin/python" "${@:2}"
fi
# Unlike `python -m`, this loads no code from the current folder, which may be anyone's.
exec "$release/env/bin/python" "$release/app/start.py" "$@"
