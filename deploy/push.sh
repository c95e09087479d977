#!/usr/bin/env bash
# Installs this checkout as a service on one or more boards. See: bash deploy/push.sh --help
# It needs ssh and Python 3.9 or later with pip, and runs under bash 3.2 and Git Bash.
set -eu
here=$(dirname "$0")
# shellcheck source=scripts/environment.sh
. "$here/../scripts/environment.sh"

python=$(find_python 99) || fail "Python 3.9 or later is needed."
# Git Bash would otherwise rewrite --camera /dev/video0 as a Windows path.
export MSYS2_ARG_CONV_EXCL='/dev/;--camera=/dev/;--gpio=/dev/'
exec "$python" -c 'import sys; sys.path[0] = sys.argv.pop(1); from deploy.push import main; sys.exit(main())' "$ROOT" "$@"
