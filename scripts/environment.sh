# shellcheck shell=bash
# Sourced by the other scripts. It sets ROOT, and `use_environment` sets PYTHON.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

fail() {
  echo "error: $*" >&2
  exit 2
}

# Prints an interpreter from 3.9 up to 3.NEWEST.
find_python() {
  local newest=$1 candidate
  for candidate in ${AIPRO_WATCH_PYTHON:-python3 python3.12 python3.11 python3.10 python3.9 python}; do
    if "$candidate" -c "import sys; sys.exit(not (3, 9) <= sys.version_info[:2] <= (3, $newest))" 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  return 1
}

# use_environment FOLDER [EXTRAS]: a virtual environment in the checkout, brought up to date.
use_environment() {
  local folder=$ROOT/$1 extras=${2:-} newest=99 base stamp
  PYTHON=$folder/bin/python
  stamp="$ROOT $(cksum <"$ROOT/setup.cfg") $extras"
  if [ -x "$PYTHON" ] && grep -qsxF "$stamp" "$folder/installed"; then
    return
  fi
  if ! "$PYTHON" -m pip --version >/dev/null 2>&1; then
    case $extras in *host*) newest=12 ;; esac
    base=$(find_python $newest) ||
      fail "No suitable Python was found. The app needs 3.9 or later, and MindSpore 3.9 to 3.12."
    "$base" -m venv --clear "$folder" >&2 ||
      fail "$base cannot make a virtual environment. On Debian and Ubuntu, install python3-venv."
  fi
  echo "Installing the Python packages into $folder. This happens once." >&2
  if ! "$PYTHON" -m pip install --upgrade "pip>=23" >"$folder/pip.log" 2>&1 ||
    ! "$PYTHON" -m pip install --editable "$ROOT${extras:+[$extras]}" >>"$folder/pip.log" 2>&1; then
    tail -n 15 "$folder/pip.log" >&2
    fail "pip could not install the packages. All of its messages are in $folder/pip.log."
  fi
  echo "$stamp" >>"$folder/installed"
}

# As use_environment, with MindSpore. An active environment that has it is taken as it is, since
# a GPU or Ascend build of MindSpore is one that its owner installed.
use_host_environment() {
  if python3 -c 'import sys; from importlib.util import find_spec as f; sys.exit(not (f("mindspore") and f("edge_app")))' 2>/dev/null &&
    [ -n "${VIRTUAL_ENV:-}${CONDA_PREFIX:-}" ]; then
    PYTHON=$(command -v python3)
  else
    use_environment .venv-host host
  fi
}

# Installs those of the Debian packages named that are missing.
apt_install() {
  local package missing=() sudo=()
  for package in "$@"; do
    dpkg-query --show --showformat='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  command -v apt-get >/dev/null || return 1
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  echo "Installing ${missing[*]}." >&2
  "${sudo[@]}" apt-get update -qq &&
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}
