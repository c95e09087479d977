"""Where pictures come from. To add a kind, subclass Source and recognise it in `source_for`."""

from __future__ import annotations

import os
from pathlib import Path

from edge_app.core.images import is_animation, is_image
from edge_app.sources.address import DEFAULT_PORTS, is_address, may_hold_secrets, parse_address
from edge_app.sources.base import Source, SourceError
from edge_app.sources.demo import Demo
from edge_app.sources.settings import CameraSettings
from edge_app.sources.stills import Stills
from edge_app.sources.usb import UsbCamera


def source_for(settings: CameraSettings) -> Source:
    """The source that `--camera` names. PyAV is loaded only for those that need it."""
    text = settings.source.get_secret_value()
    if text.lower() == "demo":
        return Demo()
    if text.isdecimal() or text.startswith(("/dev/video", "/dev/v4l/")):
        return UsbCamera(text, settings.size, settings.frames_per_second)
    if is_address(text):
        from edge_app.sources.stream import Stream

        return Stream(parse_address(text), settings.start_seconds, settings.fingerprint)
    path = Path(os.path.expanduser(text))
    if not text or not os.path.exists(path):
        schemes = ", ".join(f"{scheme}://" for scheme in DEFAULT_PORTS)
        complaint = (
            "A camera's source is neither a file nor an address of a kind that is supported"
            if may_hold_secrets(text)
            else f"There is no file or folder '{text}'"
        )
        raise SourceError(
            f"{complaint}. A camera is a number, a /dev/v4l path, a video, a picture, a folder, "
            f"demo, or an address that starts with one of {schemes}."
        )
    if path.is_char_device():
        return UsbCamera(text, settings.size, settings.frames_per_second)
    if path.suffix.lower() in (".heic", ".heif"):  # FFmpeg would give one tile of it.
        raise SourceError(f"{path} is a HEIC picture, which cannot be read. Save it as a JPEG.")
    if path.is_dir() or (is_image(path) and not is_animation(path)):
        return Stills(path)
    from edge_app.sources.video import VideoFile

    return VideoFile(path)
