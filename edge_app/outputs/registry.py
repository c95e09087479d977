"""Opens the outputs that the configuration asks for. An output's library loads only if it is used."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from edge_app.alerts.rules import Rule
from edge_app.config import Config
from edge_app.errors import WatchError
from edge_app.outputs.base import Output
from edge_app.outputs.console import Console
from edge_app.outputs.drawing import Painter
from edge_app.outputs.recorder import Recorder
from edge_app.outputs.results import STANDARD_OUTPUT, ResultsFile
from edge_app.outputs.screen import Screen, has_display
from edge_app.sources.base import Source
from edge_app.sources.demo import Demo

log = logging.getLogger(__name__)

DEMO_CLIP = Path("demo-output.mp4")


@dataclass(frozen=True)
class Setup:
    """What an output may need to know about the run. The maps are by camera name."""

    config: Config
    sources: Mapping[str, Source]
    rules: Mapping[str, list[Rule]]
    stop: Callable[[], None]

    @property
    def is_live(self) -> bool:
        return any(source.live for source in self.sources.values())


def _console(setup: Setup) -> Iterator[Output]:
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
    painter = Painter(setup.rules)
    if show or (show is None and has_display()):
        screen = Screen(painter, setup.stop)
        try:
            screen.open()
        except WatchError as error:
            log.warning("%s Carrying on without one.", error)
        # A service may start before the desktop does, so a window that was asked for keeps trying.
        if screen.is_open or (show and setup.is_live):
            yield screen
        show = screen.is_open
    if not show and not save and all(isinstance(source, Demo) for source in setup.sources.values()):
        save = DEMO_CLIP
    if save:
        yield Recorder(save, setup.sources, painter)


OPENERS = (_pins, _console, _results, _pictures)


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
