"""What the helper processes that call pyACL share."""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2
_ALREADY_INITIALISED = 100002


def open_device(acl: Any, device_id: int, resources: ExitStack) -> int:
    """Start pyACL, and give the context. The process must not fork from here on."""
    if (code := acl.init()) != _ALREADY_INITIALISED:
        checked("init", code)
    resources.callback(acl.finalize)
    checked("set_device", acl.rt.set_device(device_id))
    resources.callback(acl.rt.reset_device, device_id)
    context: int = checked("create_context", acl.rt.create_context(device_id))
    resources.callback(acl.rt.destroy_context, context)
    return context


def copy(acl: Any, to: int, source: int, size_bytes: int, kind: int) -> None:
    checked("memcpy", acl.rt.memcpy(to, size_bytes, source, size_bytes, kind))


def checked(call: str, answer: Any) -> Any:
    """pyACL gives a code, or a value and then a code."""
    *values, code = answer if isinstance(answer, tuple) else (answer,)
    if code:
        raise RuntimeError(f"{call} returned {code}")
    return values[0] if values else None
