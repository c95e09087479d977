"""Events as people read them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from edge_app.core.schema import Language, Message, in_language
from edge_app.history.database import NOTICE_RULE
from edge_app.history.reading import Record

LOST, BACK, TEST = "lost", "back", "test"
"""The labels of notices."""
MAX_BYTES = 1800
"""WeCom takes 2,048, which is the least."""

_EVENT: Message = {
    "en": "{rule}: {label} seen at {camera}, {time}.",
    "zh": "{rule}：{time}，在 {camera} 发现 {label}。",
}
_NOTICES: dict[str, Message] = {
    LOST: {
        "en": "Camera {camera} is not watching, {time}.",
        "zh": "{time}，摄像头 {camera} 已停止监测。",
    },
    BACK: {
        "en": "Camera {camera} is watching again, {time}.",
        "zh": "{time}，摄像头 {camera} 已恢复监测。",
    },
    TEST: {
        "en": "This is a test from AIpro Watch, {time}.",
        "zh": "{time}，这是 AIpro Watch 的测试消息。",
    },
}
_HEADING: Message = {
    "en": "{count} events, from {first} to {last}:",
    "zh": "{first} 至 {last}，共 {count} 起事件：",
}
_GROUP: Message = {"en": "{rule} at {camera}: {count}", "zh": "{camera} 的 {rule}：{count} 起"}


def describe(records: Sequence[Record], language: Language) -> str:
    """One event's sentence, or a summary: of each, or if that is too long, by rule and camera."""
    lines = [_sentence(record, language) for record in records]
    events = [record for record in records if record["rule"] != NOTICE_RULE]
    if len(events) < 2:
        return _cut_short(lines)
    heading = in_language(_HEADING, language).format(
        count=len(events), first=_time(events[0]), last=_time(events[-1])
    )
    if len("\n".join([heading, *lines]).encode()) > MAX_BYTES:
        groups = Counter((event["rule"], event["camera"]) for event in events)
        last_notices = {r["camera"]: r for r in records if r["rule"] == NOTICE_RULE}
        lines = [_sentence(notice, language) for notice in last_notices.values()] + [
            in_language(_GROUP, language).format(rule=rule, camera=camera, count=count)
            for (rule, camera), count in groups.most_common()
        ]
    return _cut_short([heading, *lines])


def _sentence(record: Record, language: Language) -> str:
    form = _NOTICES[record["label"]] if record["rule"] == NOTICE_RULE else _EVENT
    return in_language(form, language).format(**{**record, "time": _time(record)})


def _time(record: Record) -> str:
    return str(record["time"][: len("2027-01-31T08:00:00")].replace("T", " "))


def _cut_short(lines: Sequence[str]) -> str:
    text = "\n".join(lines).encode()
    return text[:MAX_BYTES].decode(errors="ignore") + ("…" if len(text) > MAX_BYTES else "")
