"""Opens the outputs that the configuration asks for. Each one's library loads only if used."""

from __future__ import annotations

import logging
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edge_app.alerts.rulebook import Rulebook
from edge_app.config import Config, EventSettings
from edge_app.core.errors import WatchError
from edge_app.history.sender import Deliver, OutboxSender, one_by_one
from edge_app.history.store import Store
from edge_app.outputs.base import Output, slug
from edge_app.outputs.console import Console
from edge_app.outputs.controls import Mute, RuleEditing
from edge_app.outputs.history import History, Recipient
from edge_app.outputs.notify import open_services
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
    """What an output may need to know about the run."""

    config: Config
    sources: Mapping[str, Source]
    """By camera name."""
    rulebook: Rulebook
    """As it is at the start."""
    editor: RuleEditing
    mute: Mute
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
    if show or (show is None and has_display()):
        screen = Screen(setup.stop)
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
        yield Recorder(save, setup.sources)


def _service(setup: Setup) -> Iterator[Output]:
    if setup.is_command and (address := notify_address()):
        yield Systemd(address)


def _history_and_network(setup: Setup) -> Iterator[Output]:
    """These share the store. A run over files gets a temporary one, unless `events` is set."""
    config = setup.config
    settings = config.events or EventSettings()
    is_kept = setup.is_live or config.events is not None
    is_sent = config.mqtt or config.webhook or config.notify
    if not (is_sent or config.web or (is_kept and settings.enabled)):
        return
    with ExitStack() as cleanup:
        folder = config.state_folder
        if not (is_kept and (settings.enabled or is_sent)):
            folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="aipro-watch-")))
        elif not settings.enabled:
            folder /= OUTBOX_FOLDER
        store = cleanup.enter_context(closing(Store(folder, settings)))
        store.open()  # The page may read it at once.
        history, cameras, recipients = store if settings.enabled else None, list(setup.sources), []

        def sender(name: str, address: str, deliver: Deliver) -> OutboxSender:
            opened = OutboxSender(name, store, deliver, address=address, owner=config.origin)
            return cleanup.enter_context(closing(opened))

        if config.web:
            from edge_app.outputs.web import Web
            from edge_app.outputs.web.live import LiveView

            live = LiveView(cameras, setup.rulebook, setup.mute)
            yield Web(config.web, live, setup.editor, history, config.state_folder)
        if config.mqtt:
            from edge_app.outputs.mqtt import Mqtt

            broker = Mqtt(config.mqtt, cameras, setup.rulebook, setup.mute, history)
            cleanup.callback(broker.disconnect)  # After the sender has sent its last events.
            outbox = sender("mqtt", broker.address, one_by_one(broker.deliver))
            recipients.append(Recipient(outbox, ["mqtt"]))
            yield broker
        if config.webhook:
            from edge_app.outputs.webhook import post_event

            url, post = config.webhook.url.get_secret_value(), partial(post_event, config.webhook)
            recipients.append(Recipient(sender("webhook", url, one_by_one(post)), ["webhook"]))
        for number, (person, service) in enumerate(zip(config.notify, open_services(config)), 1):
            from edge_app.outputs.notify.camera_notices import CameraNotices
            from edge_app.outputs.notify.notifier import Notifier

            snapshot_of = partial(store.reader().attachment, "snapshot")
            notifier = Notifier(service, config.language, snapshot_of)
            name = f"notify-{slug(person.name) if person.name else number}"
            outbox = sender(name, person.url.get_secret_value(), notifier.deliver)
            cleanup.callback(notifier.finish)
            recipients.append(
                Recipient(outbox, ["notify", person.name or "notify"], is_person=True)
            )
            if person.lost_seconds:
                yield CameraNotices(outbox, store, person.lost_seconds)
        last = History(store, settings, recipients, cleanup)
    yield last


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
