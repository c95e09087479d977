"""Posts each event, as JSON, to an address."""

from __future__ import annotations

import http.client
import json
import logging
import re
from base64 import b64encode
from contextlib import closing
from urllib.parse import unquote, urlsplit, urlunsplit

from edge_app.config import WebhookSettings
from edge_app.core.errors import WatchError
from edge_app.history.reading import Record

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10
MAX_ANSWER_BYTES = 4096
EXPLANATION_KEYS = ("errmsg", "msg", "message", "description", "error")
REFUSED_FOR_GOOD = {400, 413, 415, 422}
"""These blame the event itself, which must not block those behind it. All else is tried again."""


def post_event(settings: WebhookSettings, record: Record) -> None:
    """Redirects are not followed, and messages name only the host: a path is often a secret."""
    url = urlsplit(settings.url.get_secret_value())
    headers = {"Content-Type": "application/json"}
    headers.update({name: value.get_secret_value() for name, value in settings.headers.items()})
    if url.username:
        login = unquote(f"{url.username}:{url.password or ''}")
        headers["Authorization"] = f"Basic {b64encode(login.encode()).decode()}"
    connect = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    try:
        with closing(connect(url.netloc.rpartition("@")[2], timeout=TIMEOUT_SECONDS)) as link:
            link.request(
                "POST",
                urlunsplit(("", "", url.path or "/", url.query, "")),
                json.dumps(record),
                headers,
            )
            answer = link.getresponse()
            status, body = answer.status, answer.read(MAX_ANSWER_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = error if isinstance(error, OSError) else type(error).__name__
        raise WatchError(f"The webhook at {url.hostname} failed: {cause}.") from None
    is_error, explanation = _complaint_in(body)
    for secret in re.findall(r"[^/?&=:@]{8,}", f"{url.path}?{url.query}"):  # It may be quoted back.
        explanation = explanation.replace(secret, "...")
    outcome = f"with status {status}{explanation}"
    if status in REFUSED_FOR_GOOD:
        log.warning("The webhook at %s refused event %s %s.", url.hostname, record["id"], outcome)
    elif is_error or not 200 <= status < 300:
        raise WatchError(f"The webhook at {url.hostname} answered {outcome}.")


def _complaint_in(body: bytes) -> tuple[bool, str]:
    """Whether an answer's JSON reports an error, as WeCom's and DingTalk's do under status 200."""
    try:
        answer = json.loads(body)
        code = answer.get("errcode")
        words = next((answer[key] for key in EXPLANATION_KEYS if answer.get(key)), "")
    except (ValueError, AttributeError):
        return False, ""
    is_error = code not in (None, 0, "0")
    said = " ".join(f"{f'errcode {code}' if is_error else ''} {words}".split())
    return is_error, said and f" ({said[:200]})"
