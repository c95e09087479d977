"""--show: a window with every camera in it."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable

from edge_app.alerts.results import Result
from edge_app.core.child import Child, ChildError, python_module
from edge_app.core.errors import WatchError
from edge_app.core.geometry import Size
from edge_app.core.images import Picture
from edge_app.outputs.base import Output
from edge_app.outputs.drawing import side_by_side, view
from edge_app.outputs.messages import CameraStatus, Status
from edge_app.sources.base import Frame

WINDOW = Size(960, 540)
MAX_WIDTH = 1280
GRID_CELL = Size(640, 360)
REDRAW_SECONDS = 1 / 35
REOPEN_SECONDS = 5.0
TIMEOUT_SECONDS = 20


def has_display() -> bool:
    return sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


class Screen(Output):
    """Closing the window, or pressing Q, calls `on_quit`. A display that is lost is tried again."""

    name = "screen"
    is_watched = True

    def __init__(self, on_quit: Callable[[], None]) -> None:
        self._on_quit = on_quit
        self._window: Child | None = None
        self._cameras: tuple[CameraStatus, ...] = ()
        self._latest: dict[str, tuple[Frame, Result]] = {}
        self._drawn_at = self._opened_at = -REOPEN_SECONDS

    @property
    def is_open(self) -> bool:
        return self._window is not None

    def open(self) -> None:
        self._opened_at = time.monotonic()
        window = python_module("edge_app.outputs.window_worker")
        try:
            window.call("open", **WINDOW._asdict(), timeout_seconds=TIMEOUT_SECONDS)
        except ChildError as error:
            window.close()
            raise WatchError(f"Cannot open a window: {error}.") from error
        self._window = window

    def on_status(self, status: Status) -> None:
        self._cameras = status.cameras
        self._draw()

    def on_frame(self, frame: Frame, result: Result) -> None:
        self._latest[result.camera] = frame, result
        if time.monotonic() - self._drawn_at >= REDRAW_SECONDS:
            self._draw()

    def on_tick(self) -> None:
        if not self._window and time.monotonic() - self._opened_at >= REOPEN_SECONDS:
            self.open()
        self._draw()

    def close(self) -> None:
        if self._window:
            self._window.close()
            self._window = None

    def _draw(self) -> None:
        if not self._window or not self._cameras:
            return
        self._drawn_at = time.monotonic()
        if len(self._cameras) == 1:
            sheet = self._view(self._cameras[0], MAX_WIDTH)
        else:
            sheet = side_by_side(
                [self._view(camera, GRID_CELL.width) for camera in self._cameras], GRID_CELL
            )
        try:
            was_closed, _ = self._window.call("show", sheet, timeout_seconds=TIMEOUT_SECONDS)
        except ChildError as error:
            self.close()
            raise WatchError(f"the window {error}") from error
        if was_closed:
            self._on_quit()

    def _view(self, camera: CameraStatus, max_width: int) -> Picture:
        return view(camera, self._latest.get(camera.name), max_width=max_width, output=self.name)
