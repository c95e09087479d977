"""The app as users run it: a process of its own."""

import json
import signal
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

import psutil
import yaml

from tests.support.parts import wait_for

ROOT = Path(__file__).parents[2]
STAND_INS = ROOT / "tests" / "stand_ins"


def run(*arguments, module="edge_app", status=0):
    done = subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def results(*arguments):
    return [json.loads(line) for line in run(*arguments, "--results", "-").stdout.splitlines()]


def write_config(**keys):
    path = Path("config.yaml")
    path.write_text(yaml.safe_dump(keys, allow_unicode=True), encoding="utf-8")
    return path


def fetch(url, **options):
    """The status and the body."""
    try:
        with urllib.request.urlopen(urllib.request.Request(url, **options), timeout=10) as answer:
            return answer.status, answer.read()
    except urllib.error.HTTPError as refusal:
        with refusal:
            return refusal.code, refusal.read()


class RunningApp:
    """The app in the background, with gpiozero's mock pins logged to a file."""

    def __init__(self, *arguments, wrapper=(), **options):
        folder = Path(tempfile.mkdtemp(dir="."))
        self._log, self._pins = folder / "log", folder / "pins"
        self._pins.touch()
        command = [*wrapper, sys.executable, STAND_INS / "logged_pins.py", self._pins, *arguments]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                list(map(str, command)), stdout=log, stderr=log, **options
            )

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        if self.process.poll() is None:
            self.stop(signal.SIGKILL if kind else signal.SIGTERM)
        print(self.log)
        assert kind or "Traceback" not in self.log

    @property
    def log(self):
        return self._log.read_text(encoding="utf-8")

    def levels(self, pin=16):
        rows = (line.split() for line in self._pins.read_text().splitlines())
        return [int(level) for number, level in rows if number == str(pin)]

    def is_high(self, pin=16):
        return self.levels(pin)[-1:] == [1]

    def wait_for_log(self, text, seconds=30):
        wait_for(lambda: text in self.log or self.process.poll() is not None, seconds)
        assert text in self.log

    @property
    def url(self):
        self.wait_for_log("The page is at ")
        return self.log.split("The page is at ")[1].split()[0]

    def api(self, path):
        status, body = fetch(f"{self.url}api/{path}")
        assert status == 200, body
        return json.loads(body)

    def change(self, method, path, body=None, **headers):
        """The status, and the JSON if there is any."""
        data = None if body is None else json.dumps(body).encode()
        status, answer = fetch(f"{self.url}api/{path}", method=method, data=data, headers=headers)
        return status, json.loads(answer) if answer.startswith(b"{") else answer

    def states(self):
        return [camera["state"] for camera in self.api("status")["cameras"]]

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(30)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
