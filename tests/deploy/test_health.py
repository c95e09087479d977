"""A push reads the service's status line, so these feed it the lines that the app writes."""

from itertools import chain, count, repeat
from types import SimpleNamespace

import pytest

from deploy import on_board
from deploy.errors import PushError
from edge_app.outputs.messages import CameraStatus, Status
from edge_app.runtime.auto import COMPILING


def status(runtime, state="watching", problem=""):
    return Status((CameraStatus("门", state, "lost"),), (("mask", runtime),), (("mask", problem),))


@pytest.fixture
def push_sees(monkeypatch):
    """Each status lasts a second, and the last one stays. Gives the seconds that the push took."""

    def wait(*statuses, **allowed):
        lines, seconds = chain(statuses, repeat(statuses[-1])), count()
        service = {"ActiveState": "active", "SubState": "running", "NRestarts": "0"}
        clock = SimpleNamespace(sleep=lambda _: None, monotonic=lambda: next(seconds))
        monkeypatch.setattr(on_board, "time", clock)
        monkeypatch.setattr(
            on_board, "_service", lambda: {**service, "StatusText": next(lines).summary}
        )
        request = {"allow_fault": False, "allow_cpu": False, "health_timeout": 20, **allowed}
        on_board._wait_until_healthy(request, has_npu=True)
        return next(seconds)

    return wait


def test_compiling_does_not_count_against_the_timeout(push_sees):
    assert push_sees(*[status("onnx", problem=COMPILING)] * 100, status("om")) > 100


@pytest.mark.parametrize(
    ("seen", "flag"),
    [
        (status("onnx"), "allow_cpu"),
        (status("lite-cpu"), "allow_cpu"),
        (status("om", "fault"), "allow_fault"),
    ],
)
def test_a_fallback_or_a_fault_fails_the_push_unless_it_is_allowed(push_sees, seen, flag):
    with pytest.raises(PushError, match=flag.replace("_", "-")):
        push_sees(seen)
    assert push_sees(seen, **{flag: True}) < 10
