"""Opens the outputs that the configuration asks for. Each one's library loads only if used."""

from __future__ import annotations

import logging
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edge_app.alerts.rules import Rule
from edge_app.config import Config, EventSettings
from edge_app.core.errors import WatchError
from edge_app.history.database import default_folder
from edge_app.history.reading import Record
from edge_app.history.sender import OutboxSender
from edge_app.history.store import Store
from edge_app.outputs.base import Output
from edge_app.outputs.console import Console
from edge_app.outputs.drawing import Annotator
from edge_app.outputs.history import History
from edge_app.outputs.recorder import Recorder
from edge_app.outputs.results import STANDARD_OUTPUT, ResultsFile
from edge_app.outputs.screen import Screen, has_display
from edge_app.outputs.systemd import Systemd, notify_address
from edge_app.sources.base import Source
from edge_app.sources.demo import Demo

log = logging.getLogger(__name__)

DEMO_CLIP = Path("demo-output.mp4")
OUTBOX_FOLDER = "outbox"


@dataclass(frozen=True)
class Setup:
    """What an output may need to know about the run. The maps are by camera name."""

    config: Config
    sources: Mapping[str, Source]
    rules: Mapping[str, list[Rule]]
    labels: Sequence[str]
    """Those that the detectors give."""
    stop: Callable[[], None]
    is_command: bool = True
    """False inside someone's own program, whose output and folder are not ours to write to."""

    @property
    def is_live(self) -> bool:
        return any(source.live for source in self.sources.values())


def _console(setup: Setup) -> Iterator[Output]:
    if setup.is_command:
        yield Console(sys.stderr if setup.config.results == STANDARD_OUTPUT else sys.stdout)


def _pins(setup: Setup) -> Iterator[Output]:
    for settings in setup.config.gpio:
        from edge_app.outputs.gpio import Pin

        yield Pin(settings)


def _results(setup: Setup) -> Iterator[Output]:
    if setup.config.results:
        yield ResultsFile(setup.config.results, append=setup.is_live)


def _pictures(setup: Setup) -> Iterator[Output]:
    show, save = setup.config.show, setup.config.save
    annotator = Annotator(setup.rules)
    if show or (show is None and has_display()):
        screen = Screen(annotator, setup.stop)
        try:
            screen.open()
        except WatchError as error:
            log.warning("%s Carrying on without one.", error)
        # A service may start before the desktop does, so a window that was asked for keeps trying.
        if screen.is_open or (show and setup.is_live):
            yield screen
        show = screen.is_open
    is_demo = all(isinstance(source, Demo) for source in setup.sources.values())
    if is_demo and setup.is_command and not (show or save or setup.config.web):
        save = DEMO_CLIP
    if save:
        yield Recorder(save, setup.sources, annotator)


def _service(setup: Setup) -> Iterator[Output]:
    if setup.is_command and (address := notify_address()):
        yield Systemd(address)


def _history_and_network(setup: Setup) -> Iterator[Output]:
    """These share the store. A run over files gets a temporary one, unless `events` is set."""
    config = setup.config
    settings = config.events or EventSettings()
    is_kept = setup.is_live or config.events is not None
    is_sent = config.mqtt or config.webhook
    if not (is_sent or config.web or (is_kept and settings.enabled)):
        return
    with ExitStack() as cleanup:
        folder = settings.folder or default_folder()
        if not (is_kept and (settings.enabled or is_sent)):
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="aipro-watch-")))
        elif not settings.enabled:
            folder /= OUTBOX_FOLDER
        store = cleanup.enter_context(closing(Store(folder, settings)))
        senders = []

        def add_sender(name: str, address: str, deliver: Callable[[Record], None]) -> None:
            sender = OutboxSender(name, store, deliver, address=address, owner=config.origin)
            senders.append(cleanup.enter_context(closing(sender)))

        if config.web:
            from edge_app.outputs.web import Web

            yield Web(config.web, setup.rules, store if settings.enabled else None, setup.labels)
        if config.mqtt:
            from edge_app.outputs.mqtt import Mqtt

            broker = Mqtt(config.mqtt, setup.rules)
            cleanup.callback(broker.disconnect)  # After the sender has sent its last events.
            add_sender("mqtt", broker.address, broker.deliver)
            yield broker
        if config.webhook:
            from edge_app.outputs.webhook import post_event

            url = config.webhook.url.get_secret_value()
            add_sender("webhook", url, partial(post_event, config.webhook))
        history = History(
            store, settings.snapshots if settings.enabled else "none", senders, cleanup
        )
    yield history


OPENERS = (_pins, _service, _console, _results, _pictures, _history_and_network)


def open_outputs(setup: Setup) -> list[Output]:
    """All of the outputs, or none: if one cannot open, the others are closed again."""
    outputs = []
    with ExitStack() as opened:
        for opener in OPENERS:
            for output in opener(setup):
                opened.callback(output.close)
                outputs.append(output)
        opened.pop_all()
    return outputs
