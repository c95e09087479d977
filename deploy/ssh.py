"""Running commands on a board. Host keys are checked exactly as the user's own ssh checks them."""

from __future__ import annotations

import getpass
import json
import os
import shlex
import subprocess
import sys
import tarfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

from deploy.errors import PushError

SUDO_VARIABLE = "AIPRO_WATCH_SUDO_PASSWORD"
OUTCOME_MARK = "outcome: "
PYTHONS = "/usr/local/miniconda3/bin/python python3.9 python3.10 python3.11 python3"
"""The AIpro image's own Python comes first: it is the one that the vendor's Lite is built for."""

_PROBE = """
import glob, json, os, platform, re, sys, venv
assert sys.version_info >= (3, 9)
assert not os.path.realpath(sys.executable).startswith(("/home", "/root"))
packages = glob.glob("/opt/aipro-watch/packages/*")
versions = glob.glob("/usr/local/Ascend/ascend-toolkit/latest/version.cfg")
said = open(versions[0]).read() if versions else ""
cann = re.search(r"compiler_running_version=.([0-9]+)[.]([0-9]+)", said)
print(json.dumps({
    "cann": cann and list(map(int, cann.groups())),
    "executable": sys.executable,
    "python": platform.python_version(),
    "machine": platform.machine(),
    "glibc_minor": int(os.confstr("CS_GNU_LIBC_VERSION").split(".")[1]),
    "is_root": os.getuid() == 0,
    "has_npu": bool(glob.glob("/dev/davinci[0-9]*")),
    "has_font": bool(glob.glob("/usr/share/fonts/truetype/wqy/wqy-microhei.ttc")),
    "has_systemd": os.path.isdir("/run/systemd/system"),
    "packages": {os.path.basename(path): os.path.getsize(path) for path in packages},
}))
"""


class Board:
    def __init__(self, target: str, options: Sequence[str], scratch: Path) -> None:
        if target.startswith("-"):
            raise PushError(f"'{target}' is not of the form USER@HOST.")
        self.target = target
        # The first value given for an option wins, so the user's come before ours.
        self._ssh = ["ssh", *options, "-o", "ConnectTimeout=20", "-o", "ServerAliveInterval=15"]
        if os.name == "posix":  # One connection, so that a login password is asked for once.
            self._ssh += [
                "-o",
                "ControlMaster=auto",
                "-o",
                "ControlPersist=600",
                "-o",
                f"ControlPath={scratch}/%C",
            ]
        self._ssh += ["-T", target]
        self._sudo_password: str | None = None
        self.facts: dict[str, Any] = {}

    def probe(self) -> None:
        search = (
            f'for p in {PYTHONS}; do "$p" -c {shlex.quote(_PROBE)} 2>/dev/null && break; done; true'
        )
        lines = [line for line in self.run(search).splitlines() if line.startswith("{")]
        if not lines:
            raise PushError("It has no Python 3.9 or later outside a home folder. Install python3.")
        self.facts = json.loads(lines[-1])
        if not self.facts["has_systemd"]:
            raise PushError("It does not run systemd, which the service needs.")

    def run(self, script: str, text: str = "") -> str:
        done = self._attempt(script, text)
        if done.returncode:
            what = "ssh could not connect." if done.returncode == 255 else "A command failed on it."
            raise PushError(f"{what} {done.stderr.strip()}")
        return done.stdout

    def upload(self, files: Mapping[str, Path]) -> str:
        """Copy files and folders, under the names given, to a new private folder, and name it."""
        folder = self.run("mktemp -d /var/tmp/aipro-watch-push.XXXXXX").splitlines()[-1]
        unpack = f"tar -xmf - -C {folder} || {{ rm -rf {folder}; exit 1; }}"
        with subprocess.Popen(self._command(unpack), stdin=subprocess.PIPE, bufsize=0) as ssh:
            stream = cast(IO[bytes], ssh.stdin)
            with (
                suppress(BrokenPipeError),
                tarfile.open(
                    fileobj=stream, mode="w|", bufsize=1 << 18, dereference=True
                ) as archive,
            ):
                for name, path in files.items():
                    archive.add(path, name)
        if ssh.returncode:
            raise PushError("The upload failed. Check the connection, and the board's free space.")
        return folder

    def become_root(self) -> None:
        """Find out whether sudo needs a password, and that it is the right one."""
        if self.facts["is_root"] or self._attempt("sudo -n true").returncode == 0:
            return
        password = os.environ.get(SUDO_VARIABLE)
        if password is None and not sys.stdin.isatty():
            raise PushError(
                f"sudo needs a password. Run this in a terminal, or set {SUDO_VARIABLE}."
            )
        password = (
            getpass.getpass(f"sudo password for {self.target}: ") if password is None else password
        )
        if self._attempt("sudo -S -p '' true", password + "\n").returncode:
            raise PushError("sudo refused the password, or this user may not use sudo.")
        self._sudo_password = password

    def run_installer(self, folder: str) -> str:
        """Run the uploaded installer as root, passing on what it says, and give its last word."""
        sudo = (
            ""
            if self.facts["is_root"]
            else "sudo -n "
            if self._sudo_password is None
            else "sudo -S -p '' "
        )
        python = shlex.quote(self.facts["executable"])
        script = f"cd {folder} && {sudo}{python} -Bsm deploy.on_board 2>&1"
        outcome = "The connection was lost. The board goes back to the release that it had."
        with subprocess.Popen(
            self._command(f"{script}; status=$?; rm -rf {folder}; exit $status"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as ssh:
            assert ssh.stdin and ssh.stdout
            ssh.stdin.buffer.write(f"{self._sudo_password or ''}\n".encode())  # type: ignore[attr-defined]
            ssh.stdin.close()
            for line in ssh.stdout:
                if line.startswith(OUTCOME_MARK):
                    outcome = line[len(OUTCOME_MARK) :].strip()
                elif line.strip():
                    print(f"  {line.rstrip()}", flush=True)
        if ssh.returncode:
            raise PushError(outcome)
        return outcome

    def close(self) -> None:
        if os.name == "posix":
            subprocess.run(
                [*self._ssh[:-1], "-O", "exit", self.target], capture_output=True, check=False
            )

    def _command(self, script: str) -> list[str]:
        return [*self._ssh, f"sh -c {shlex.quote(script)}"]

    def _attempt(self, script: str, text: str = "") -> subprocess.CompletedProcess[str]:
        # As bytes, since Windows would end the password's line with a carriage return.
        done = subprocess.run(
            self._command(script), input=text.encode(), capture_output=True, check=False
        )
        output, errors = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
        return subprocess.CompletedProcess(done.args, done.returncode, output, errors)
