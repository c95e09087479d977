#!/usr/bin/env bash
# Sets up what is missing, then runs the linters, the type checker and the tests.
#
#   test.sh [PYTEST ARGS]          everything but the virtual board
#   test.sh --quick [PYTEST ARGS]  needs no root and no MindSpore
#   test.sh --board-python         the app's tests under Python 3.9 and NumPy 1, as on the board
set -euo pipefail
# shellcheck source=scripts/environment.sh
. "$(dirname "$0")/environment.sh"
cd "$ROOT"

# Prints the folder of a conda-forge package's programs, and installs it first if need be.
from_conda_forge() {
  local home=${XDG_CACHE_HOME:-$HOME/.cache}/aipro-watch/tools/$1 conda
  if [ ! -x "$home/bin/$1" ]; then
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return 1
    "$conda" create --yes --quiet --prefix "$home" --override-channels --channel conda-forge "$2" >&2 || return 1
  fi
  echo "$home/bin"
}

# Outside CI, the tests that need something that cannot be had are skipped, with that reason.
optional() {
  "$@" || [ -z "${CI:-}" ] || fail "CI needs this to work: $*"
}

find_mediamtx() {
  local programs
  command -v mediamtx >/dev/null && return
  programs=$(from_conda_forge mediamtx mediamtx) && PATH=$PATH:$programs
}

mode=full
case ${1:-} in --quick | --board-python) mode=$1 && shift ;; esac
case $mode in
  --quick)
    use_environment .venv test
    suites=(tests/edge_app tests/deploy)
    ;;
  --board-python)
    for AIPRO_WATCH_PYTHON in python3.9 "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.9*/bin/python ""; do
      "$AIPRO_WATCH_PYTHON" -c "" 2>/dev/null && break
    done
    if [ -z "$AIPRO_WATCH_PYTHON" ]; then
      AIPRO_WATCH_PYTHON=$(from_conda_forge python3.9 python=3.9)/python3.9 || fail "Python 3.9 was not found."
    fi
    PIP_CONSTRAINT=deploy/constraints.txt use_environment .venv-board test
    suites=(tests/edge_app tests/deploy)
    ;;
  full)
    use_environment .venv-host host,test
    optional apt_install chromium ffmpeg fonts-wqy-microhei mosquitto openssl xdotool xvfb
    optional find_mediamtx
    suites=(tests/edge_app tests/deploy tests/services tests/train tests/export)
    ;;
esac
PATH=$(dirname "$PYTHON"):$PATH:/usr/sbin
optional python -m edge_app install-lite

if [ "$mode" != --board-python ]; then
  ruff check .
  ruff format --check --quiet .
  lint-imports --no-cache
  mypy edge_app train export deploy scripts
  shellcheck --external-sources scripts/*.sh deploy/*.sh .ci/run
fi
# The suites are the default, so that a path among the arguments runs alone.
exec python -m pytest --override-ini "testpaths=${suites[*]}" "$@"
