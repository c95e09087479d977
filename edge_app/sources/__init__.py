"""Where pictures come from. To add a kind, subclass Source and recognise it in `source_for`."""

from __future__ import annotations

from pathlib import Path

from edge_app.core.geometry import Size
from edge_app.core.images import is_image
from edge_app.sources.base import Source, SourceError
from edge_app.sources.demo import Demo
from edge_app.sources.stills import Stills
from edge_app.sources.stream import SCHEMES, Stream, without_secrets
from edge_app.sources.usb import UsbCamera
from edge_app.sources.video import VideoFile


def source_for(address: str, size: Size, frames_per_second: float) -> Source:
    """The source that `--camera` names. The size and the rate are asked of USB cameras."""
    if address.lower() == "demo":
        return Demo()
    if address.isdecimal() or address.startswith(("/dev/video", "/dev/v4l/")):
        return UsbCamera(address, size, frames_per_second)
    if address.lower().startswith(SCHEMES):
        return Stream(address)
    path = Path(address).expanduser()
    if not address or not path.exists():
        raise SourceError(
            f"There is no file or folder '{without_secrets(address)}'. A camera is a number, a "
            "/dev/v4l path, an rtsp:// or http:// address, a video, a picture, a folder, or demo."
        )
    if path.is_char_device():
        return UsbCamera(address, size, frames_per_second)
    return Stills(path) if path.is_dir() or is_image(path) else VideoFile(path)
