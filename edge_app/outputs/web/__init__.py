"""--web: the live page, the JSON API and the metrics."""

from __future__ import annotations

import asyncio
import logging
import ssl
import threading
from pathlib import Path

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError

from edge_app.alerts.results import Result
from edge_app.alerts.rulebook import Rulebook
from edge_app.config import WebSettings
from edge_app.core.errors import WatchError
from edge_app.history.store import Store
from edge_app.outputs.base import Output
from edge_app.outputs.controls import RuleEditing
from edge_app.outputs.messages import Event, Status
from edge_app.outputs.web.control_routes import ControlRoutes
from edge_app.outputs.web.guard import MAX_BODY_BYTES, Guard, add_headers
from edge_app.outputs.web.history_routes import HistoryRoutes
from edge_app.outputs.web.live import LiveView
from edge_app.outputs.web.live_routes import LiveRoutes
from edge_app.outputs.web.metrics import Metrics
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
        live: LiveView,
        editor: RuleEditing,
        store: Store | None,
        state_folder: Path,
    ) -> None:
        self._live = live
        self._metrics = Metrics(live, editor.choices()["objects"])
        tls, guard = _tls_context(settings), Guard(settings, state_folder, live.name_of)
        application = web.Application(middlewares=[guard.admit], client_max_size=MAX_BODY_BYTES)
        application.on_response_prepare.append(add_headers)
        application.add_routes(guard.routes())
        application.add_routes(LiveRoutes(live, self._metrics).routes())
        application.add_routes(HistoryRoutes(store).routes())
        application.add_routes(ControlRoutes(editor, live.mute).routes())
        # A malformed request is the sender's problem, and its text may hold a password.
        logging.getLogger("aiohttp.server").addFilter(
            lambda record: (
                not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
            )
        )
        self._loop = asyncio.new_event_loop()
        self._runner = web.AppRunner(
            application,
            access_log=None,
            handler_cancellation=True,
            shutdown_timeout=0.2,
            max_line_size=MAX_HEADER_BYTES,
            max_field_size=MAX_HEADER_BYTES,
        )
        try:
            self._loop.run_until_complete(self._listen(settings, tls))
        except OSError as error:
            self._loop.run_until_complete(self._runner.cleanup())
            self._loop.close()
            raise WatchError(
                f"Cannot serve the page on {settings.listen}: {error.strerror}."
            ) from error
        self.port: int = self._runner.addresses[0][1]
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        log.info("The page is at %s://%s:%d/", "https" if tls else "http", host, self.port)
        self._thread = threading.Thread(
            target=self._loop.run_forever, name="web-server", daemon=True
        )
        self._thread.start()

    async def _listen(self, settings: WebSettings, tls: ssl.SSLContext | None) -> None:
        await self._runner.setup()
        await web.TCPSite(self._runner, settings.host, settings.port, ssl_context=tls).start()

    def on_rules(self, rulebook: Rulebook) -> None:
        self._live.rulebook = rulebook
        self._metrics.start_series()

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


def _tls_context(settings: WebSettings) -> ssl.SSLContext | None:
    if not settings.certificate_file:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:  # With no passphrase given, OpenSSL would wait at a terminal for one.
        context.load_cert_chain(settings.certificate_file, settings.key_file, password="")
    except OSError as error:
        raise WatchError(
            f"web: cannot load {settings.certificate_file} and its key ({error.strerror}). Both "
            "must be PEM files that this user may read, with no passphrase."
        ) from error
    return context
