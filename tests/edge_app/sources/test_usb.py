"""What OpenCV hands over for a V4L2 camera. A real one is in tests/virtual_board."""

import cv2
import numpy as np
import pytest

from edge_app.core.geometry import Size
from edge_app.core.images import Jpeg
from edge_app.sources.base import SourceError
from edge_app.sources.usb import UsbCamera
from tests.support import pictures


def camera_giving(monkeypatch, code, *buffers):
    class Capture:
        def __init__(self, *_):
            self.left = [np.frombuffer(data, np.uint8)[None] for data in buffers]

        def get(self, setting):
            known = {cv2.CAP_PROP_FRAME_WIDTH: 960, cv2.CAP_PROP_FRAME_HEIGHT: 540}
            return known.get(setting, cv2.VideoWriter.fourcc(*code))

        def read(self):
            return (True, self.left.pop(0)) if self.left else (False, None)

        isOpened = release = set = lambda *_: True

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    return UsbCamera("/dev/null", Size(960, 540), 30).frames()


def test_flat_pixels_are_reshaped(monkeypatch):
    frames = camera_giving(monkeypatch, "BGR3", pictures.bare().tobytes())
    np.testing.assert_array_equal(next(frames).picture, pictures.bare())
    with pytest.raises(SourceError, match="has stopped"):
        next(frames)


def test_one_garbled_frame_is_skipped_and_many_are_a_fault(monkeypatch):
    frames = camera_giving(
        monkeypatch, "MJPG", b"junk", pictures.jpeg(pictures.bare()), *[b"junk"] * 40
    )
    assert isinstance(next(frames).content, Jpeg)
    with pytest.raises(SourceError, match="MJPG frames that cannot be read"):
        next(frames)
