"""What every source gives."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import SupportsFloat

from edge_app.core.errors import WatchError
from edge_app.core.images import Content, Picture, pixels_of


class SourceError(WatchError):
    """A source cannot be opened, or has stopped giving pictures."""


@dataclass(frozen=True)
class Frame:
    content: Content
    seconds: float | None = None
    """A file's own timestamp. Live frames have none, and are timed by their arrival."""
    path: Path | None = None
    """Set for a picture file, which is judged on its own, with no memory of the one before."""
    arrived: float = field(default_factory=time.monotonic)

    @property
    def picture(self) -> Picture:
        return pixels_of(self.content)


class Source(ABC):
    """A supply of frames. Making one opens nothing."""

    live = False
    """A live source cannot be paused, and is opened again when it fails."""
    frames_per_second = 15.0
    """Nominal, and known once the first frame has come."""
    start_seconds = 10.0
    """How long a live source may take to its first frame."""
    keep_jpeg = False
    """Whether to leave JPEG frames undecoded, where it can."""

    @abstractmethod
    def frames(self) -> Generator[Frame, None, None]:
        """Open the source, give its frames, and release it. Raises SourceError."""


def stated_rate(rate: SupportsFloat | None, default: float) -> float:
    """The frames a second that a file or a camera states, if that is believable."""
    return float(rate) if rate and 0 < float(rate) <= 1000 else default
