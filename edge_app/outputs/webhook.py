"""Posts each event, as JSON, to an address."""

from __future__ import annotations

import http.client
import json
import logging
from base64 import b64encode
from contextlib import closing
from urllib.parse import unquote, urlsplit, urlunsplit

from edge_app.config import WebhookSettings
from edge_app.core.errors import WatchError
from edge_app.history.reading import Record

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10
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
            status = link.getresponse().status
    except (OSError, ValueError, http.client.HTTPException) as error:
        cause = error if isinstance(error, OSError) else type(error).__name__
        raise WatchError(f"The webhook at {url.hostname} failed: {cause}.") from None
    if status in REFUSED_FOR_GOOD:
        log.warning(
            "The webhook at %s refused event %s with status %d.", url.hostname, record["id"], status
        )
    elif not 200 <= status < 300:
        raise WatchError(f"The webhook at {url.hostname} answered with status {status}.")
