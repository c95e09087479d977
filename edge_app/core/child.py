"""A helper process for native code that may crash or hang, with arrays in shared memory.

The helper's side of the protocol is in rpc.py.
"""

from __future__ import annotations

import fcntl
import mmap
import os
import pickle
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO

from numpy.typing import NDArray

from edge_app.core.errors import WatchError
from edge_app.core.rpc import PICKLE_PROTOCOL, SHARED_BYTES, get_arrays, put_arrays
from edge_app.core.waiting import sleep_unless

LOG_TAIL_BYTES = 1 << 20
LIFE_CHECK_MILLISECONDS = 250


class ChildError(WatchError):
    """The helper refused a request, died or stopped answering. `log` is what it last printed."""

    def __init__(self, message: str, log: str) -> None:
        super().__init__(message)
        self.log = log


class Child:
    """Starts `command` and sends it requests, one at a time. It dies when this process does."""

    def __init__(
        self, command: Sequence[str], environment: Mapping[str, str] | None = None
    ) -> None:
        with ExitStack() as ours, ExitStack() as theirs:
            self._log = ours.enter_context(open(_anonymous_file(), "a+b", buffering=0))
            fcntl.fcntl(self._log, fcntl.F_SETFL, os.O_APPEND)
            # Pipes wake the other side less often than a socket does.
            requests, self._requests = _pipe(theirs, ours)
            self._replies, replies = _pipe(ours, theirs)
            lifeline, _ = _pipe(theirs, ours)
            memory = theirs.enter_context(open(_anonymous_file(), "r+b", buffering=0))
            memory.truncate(SHARED_BYTES)  # Pages that are never touched cost nothing.
            self._memory = mmap.mmap(memory.fileno(), SHARED_BYTES)
            passed = [file.fileno() for file in (requests, replies, memory)]
            self._process = subprocess.Popen(
                [*command, *map(str, passed)],
                stdin=lifeline,
                stdout=self._log,
                stderr=self._log,
                pass_fds=passed,
                env={**os.environ, **(environment or {})},
                start_new_session=True,  # Ctrl-C is for the app, which stops things in order.
            )
            _kill_on_hang_up(lifeline.fileno(), self._process.pid)
            self._files = ours.pop_all()
        self._answers = select.poll()
        self._answers.register(self._replies, select.POLLIN)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def is_alive(self) -> bool:
        """It is not reaped here, so that `kill` can still reach what it started."""
        if self._process.returncode is not None or not hasattr(os, "waitid"):
            return self._process.poll() is None
        with suppress(ChildProcessError):
            return not os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return False

    def call(
        self, method: str, *arrays: NDArray[Any], timeout_seconds: float, **options: Any
    ) -> tuple[Any, list[NDArray[Any]]]:
        """Run one of the helper's methods, and give its value and copies of its arrays."""
        if self._log.closed:
            raise ChildError("was closed", "")
        request = method, options, put_arrays(self._memory, arrays)
        try:
            pickle.dump(request, self._requests, PICKLE_PROTOCOL)
            self._await_answer(timeout_seconds)
            refusal, value, layout = pickle.load(self._replies)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            raise ChildError(self._how_it_ended(), self._tail()) from None
        if refusal:
            raise ChildError(refusal, self._tail())
        self._log.truncate(0)
        return value, [array.copy() for array in get_arrays(self._memory, layout)]

    def kill(self) -> None:
        """End the helper and what it started. That ends a call that another thread waits on."""
        if self._process.returncode is None:  # Once it is reaped, its number may be another's.
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def close(self) -> None:
        if self._log.closed:
            return
        self.kill()
        self._files.close()
        with suppress(BufferError):  # Another thread is still copying; it is freed afterwards.
            self._memory.close()

    def _await_answer(self, timeout_seconds: float) -> None:
        """CANN's compiler forks a process that keeps the pipe open, so a death may not close it."""
        deadline = time.monotonic() + timeout_seconds
        while not self._answers.poll(LIFE_CHECK_MILLISECONDS):
            if not self.is_alive:
                raise EOFError
            if time.monotonic() > deadline:
                self.kill()
                raise ChildError(f"gave no answer for {timeout_seconds:.0f} s", self._tail())

    def _how_it_ended(self) -> str:
        if not sleep_unless(lambda: not self.is_alive, 2):
            return "closed its connection"
        self.kill()
        status = self._process.returncode
        return (
            f"died of {signal.Signals(-status).name}"
            if status < 0
            else f"exited with status {status}"
        )

    def _tail(self) -> str:
        if self._log.closed:
            return ""
        size = os.fstat(self._log.fileno()).st_size
        return os.pread(self._log.fileno(), LOG_TAIL_BYTES, max(size - LOG_TAIL_BYTES, 0)).decode(
            errors="replace"
        )


def module_command(name: str) -> tuple[list[str], dict[str, str]]:
    """What runs one of this package's modules under this interpreter, and its environment.

    Unlike `python -m`, it loads no code from the current folder, which may be anyone's.
    """
    paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    program = f"import runpy, sys; del sys.path[0]; runpy.run_module('{name}', run_name='__main__')"
    return [sys.executable, "-c", program], {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def python_module(name: str) -> Child:
    return Child(*module_command(name))


def _pipe(readers: ExitStack, writers: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    """Its two ends, each of which closes with its own stack."""
    read_fd, write_fd = os.pipe()
    return readers.enter_context(open(read_fd, "rb")), writers.enter_context(
        open(write_fd, "wb", 0)
    )


def _anonymous_file() -> int:
    """In memory where it can be, since one that changes at every frame would wear an SD card."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("aipro-watch")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _kill_on_hang_up(read_end: int, pid: int) -> None:
    """Have Linux send SIGKILL to the group that `pid` leads, once the pipe's other end closes.

    That reaches a helper stuck in native code. PR_SET_PDEATHSIG would too, but it fires when the
    thread that started the helper ends, not the process.
    """
    if hasattr(fcntl, "F_SETSIG"):
        fcntl.fcntl(read_end, fcntl.F_SETOWN, -pid)
        fcntl.fcntl(read_end, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(read_end, fcntl.F_SETFL, os.O_ASYNC)
