"""A fresh virtual board for each module. Run these with: bash scripts/virtual_board.sh test"""

import os
import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.support import pictures
from tests.support.app import ROOT
from tests.support.parts import free_port, wait_for


class VirtualBoard:
    PIN = "sysfs:509"

    def __init__(self, folder, port):
        self._folder, self._port = folder, port
        options = [
            f"UserKnownHostsFile={folder}/known_hosts",
            "HostKeyAlias=virtual-board",
            "BatchMode=yes",
            "IdentitiesOnly=yes",
        ]
        self.options = [
            "-p",
            str(port),
            "-i",
            f"{folder}/key",
            *(word for option in options for word in ("-o", option)),
        ]

    def attempt(self, script, *, user="root", data=None):
        command = ["ssh", *self.options, "-o", "ConnectTimeout=10", f"{user}@127.0.0.1", script]
        return subprocess.run(command, input=data or b"", capture_output=True, timeout=600)

    def run(self, script, **options):
        done = self.attempt(script, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.decode().strip()

    def wait_for_ssh(self):
        wait_for(lambda: self.attempt("test -e /dev/video1").returncode == 0, 300, every=2)

    def start_push(self, *flags, checkout=ROOT):
        environment = {
            **os.environ,
            "AIPRO_WATCH_SUDO_PASSWORD": (self._folder / "password").read_text(),
        }
        command = [
            "bash",
            checkout / "deploy" / "push.sh",
            "board@127.0.0.1",
            *self.options,
            "--health-timeout=400",
            *flags,
        ]
        return subprocess.Popen(
            command,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def push(self, *flags, status=0, checkout=ROOT):
        with self.start_push(*flags, checkout=checkout) as push:
            output = push.stdout.read()
        print(output)
        assert push.returncode == status
        return output.splitlines()[-1]

    def load_pictures(self):
        for name, picture in (("bare", pictures.bare()), ("masked", pictures.masked())):
            frames = [np.roll(cv2.resize(picture, (1280, 720)), 2 * n, axis=1) for n in range(3)]
            self.run(f"cat > /root/{name}", data=b"".join(frame.tobytes() for frame in frames))

    def show(self, name):
        self.run(f"show-frames /root/{name}")

    def service(self, name):
        return self.run(f"systemctl show aipro-watch --value --property={name}")

    def wait_for_state(self, state):
        wait_for(lambda: self.service("StatusText").startswith(state), 400, every=3)

    def levels(self, line=5):
        """The line's history, as QEMU saw it from outside."""
        rows = (self._folder / f"gpio-{self._port}.log").read_text().splitlines()
        return [int(row.split()[-1]) for row in rows if f"output {line} " in row]

    def wait_for_pin(self, level, line=5):
        wait_for(lambda: self.levels(line)[-1:] == [level], 400, every=0.5)


@pytest.fixture(scope="module")
def board():
    if "AIPRO_WATCH_BOARD" not in os.environ:
        pytest.skip("run these with scripts/virtual_board.sh test")
    port = free_port()
    with subprocess.Popen(
        ["bash", ROOT / "scripts" / "virtual_board.sh", "boot", str(port)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
    ) as qemu:
        try:
            board = VirtualBoard(Path(os.environ["AIPRO_WATCH_BOARD"]), port)
            board.wait_for_ssh()
            yield board
            print(board.run("journalctl --unit aipro-watch --no-pager --lines 200"))
        finally:
            qemu.kill()
