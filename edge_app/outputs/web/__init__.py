"""--web: the live page, the JSON API and the metrics."""

from __future__ import annotations

import asyncio
import logging
import threading
from collections.abc import Mapping, Sequence

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError

from edge_app.alerts.results import Result
from edge_app.alerts.rules import Rule
from edge_app.config import WebSettings
from edge_app.core.errors import WatchError
from edge_app.history.store import Store
from edge_app.outputs.base import Output
from edge_app.outputs.messages import Event, Status
from edge_app.outputs.web.live import LiveView
from edge_app.outputs.web.metrics import Metrics
from edge_app.outputs.web.routes import make_application
from edge_app.sources.base import Frame

log = logging.getLogger(__name__)

MAX_HEADER_BYTES = 8190


class Web(Output):
    """Keeps only references to the newest frames. The server draws them when someone asks."""

    name = "web"
    is_watched = True
    hears_every_event = True

    def __init__(
        self,
        settings: WebSettings,
        rules: Mapping[str, list[Rule]],
        store: Store | None,
        labels: Sequence[str] = (),
    ) -> None:
        self._live = LiveView(rules)
        self._metrics = Metrics(self._live, labels)
        # A malformed request is the sender's problem, and its text may hold a password.
        logging.getLogger("aiohttp.server").addFilter(
            lambda record: (
                not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
            )
        )
        self._loop = asyncio.new_event_loop()
        self._runner = web.AppRunner(
            make_application(settings, self._live, self._metrics, store),
            access_log=None,
            handler_cancellation=True,
            shutdown_timeout=0.2,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
        )
        try:
            self._loop.run_until_complete(self._listen(settings))
        except OSError as error:
            self._loop.run_until_complete(self._runner.cleanup())
            self._loop.close()
            raise WatchError(
                f"Cannot serve the page on {settings.listen}: {error.strerror}."
            ) from error
        self.port: int = self._runner.addresses[0][1]
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        log.info("The page is at http://%s:%d/", host, self.port)
        self._thread = threading.Thread(
            target=self._loop.run_forever, name="web-server", daemon=True
        )
        self._thread.start()

    async def _listen(self, settings: WebSettings) -> None:
        await self._runner.setup()
        await web.TCPSite(self._runner, settings.host, settings.port).start()

    def on_status(self, status: Status) -> None:
        self._live.status = status

    def on_event(self, event: Event) -> None:
        self._live.events_seen += 1
        self._metrics.count_event(event)

    def on_result(self, result: Result) -> None:
        self._metrics.count_result(result)

    def on_frame(self, frame: Frame, result: Result) -> None:
        self._live.latest[result.camera] = frame, result

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
