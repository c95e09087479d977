"""Preprocessing on the NPU's DVPP unit, on the same geometry as the CPU's."""

from __future__ import annotations

import logging
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from typing import Literal

import cv2
import numpy as np

from edge_app.core.child import Child, ChildError, python_module
from edge_app.core.errors import WatchError
from edge_app.core.geometry import Placement, Size
from edge_app.core.images import Content, Jpeg, Picture, is_on_device, pixels_of
from edge_app.preprocess import cpu
from edge_app.preprocess.dvpp_rules import can_place

log = logging.getLogger(__name__)

Kind = Literal["jpeg", "pixels"]

OPEN_TIMEOUT_SECONDS = 60
FRAME_TIMEOUT_SECONDS = 3
MAX_FAILURES_IN_A_ROW = 5
MAX_REAL_ERROR = 12.0
"""In grey levels. Two right ways of shrinking a fine texture differ by more than on a portrait."""


class DvppError(WatchError):
    """DVPP cannot be started, or failed on a frame."""


class Dvpp:
    """`full_range` lists the kinds of input to take, and how each one's colours come out.

    A frame of another kind, one that breaks DVPP's rules, and one that fails all go to the CPU.
    """

    def __init__(self, device_id: int) -> None:
        self.full_range: dict[Kind, bool] = {}
        self.frames: Counter[str] = Counter()
        self._device_id = device_id
        self._failures: Counter[Kind] = Counter()
        self._warm: set[tuple[int, int]] = set()
        self._checked: set[tuple[Kind, Size]] = set()
        self._turn = threading.Lock()
        self._worker: Child | None = self._start()

    def resize(self, content: Content, placement: Placement, *, smooth: bool = False) -> Picture:
        if is_on_device(content):
            return cpu.resize_and_pad(content, placement)
        kind: Kind = "jpeg" if isinstance(content, Jpeg) else "pixels"
        full_range = self.full_range.get(kind)
        if full_range is not None and can_place(placement, is_jpeg=kind == "jpeg"):
            try:
                canvas = self.resize_or_fail(content, placement, full_range=full_range)
                self._check_first(kind, content, placement, canvas)
                self._failures[kind] = 0
                self.frames["dvpp"] += 1
                return canvas
            except DvppError as error:
                self._failures[kind] += 1
                if self._failures[kind] == MAX_FAILURES_IN_A_ROW:
                    log.warning("%s The CPU takes over its %s frames.", error, kind)
                    self.full_range.pop(kind, None)
        self.frames["cpu"] += 1
        return cpu.resize_and_pad(content, placement, smooth=smooth)

    def _check_first(
        self, kind: Kind, content: Content, placement: Placement, canvas: Picture
    ) -> None:
        """Webcams send JPEGs unlike those of the check at the start: 4:2:2, and with no tables."""
        if (kind, placement.source) in self._checked:
            return
        if (error := mean_error(canvas, content, placement)) > MAX_REAL_ERROR:
            raise DvppError(f"DVPP's picture of a real frame is off by {error:.0f} levels.")
        self._checked.add((kind, placement.source))

    def resize_or_fail(
        self, content: Content, placement: Placement, *, full_range: bool
    ) -> Picture:
        array = (
            np.frombuffer(content.data, np.uint8)
            if isinstance(content, Jpeg)
            else pixels_of(content)
        )
        with self._turn:
            self._worker = self._worker or self._start()
            # The first job of each kind loads its operators from the SD card.
            is_first = (self._worker.pid, array.ndim) not in self._warm
            self._warm.add((self._worker.pid, array.ndim))
            timeout_seconds = OPEN_TIMEOUT_SECONDS if is_first else FRAME_TIMEOUT_SECONDS
            try:
                _, (luma, chroma) = self._worker.call(
                    "resize", array, timeout_seconds=timeout_seconds, **asdict(placement)
                )
            except ChildError as error:
                if not self._worker.is_alive:
                    self._worker.close()
                    self._worker = None
                raise DvppError(f"DVPP failed: {error}.") from error
        canvas = cpu.bordered_canvas(placement)
        canvas[placement.paste.slices] = nv12_to_bgr(luma, chroma, full_range=full_range)
        return canvas

    def close(self) -> None:
        self.full_range = {}
        with self._turn:
            if self._worker:
                with suppress(ChildError):
                    self._worker.call("close", timeout_seconds=FRAME_TIMEOUT_SECONDS)
                self._worker.close()
                self._worker = None
        if self.frames:
            log.info(
                "DVPP prepared %d frames, and the CPU %d.", self.frames["dvpp"], self.frames["cpu"]
            )

    def _start(self) -> Child:
        return start_worker("edge_app.preprocess.dvpp_worker", self._device_id)


def start_worker(module: str, device_id: int) -> Child:
    worker = python_module(module)
    try:
        worker.call("open", device_id=device_id, timeout_seconds=OPEN_TIMEOUT_SECONDS)
    except ChildError as error:
        worker.close()
        cause = error.log.strip().splitlines()[-1] if "Traceback" in error.log else error
        raise DvppError(
            f"DVPP cannot be started: {cause}. It needs an Ascend NPU, "
            "and CANN's set_env.sh sourced."
        ) from error
    return worker


def nv12_to_bgr(luma: Picture, chroma: Picture, *, full_range: bool) -> Picture:
    if not full_range:
        return np.asarray(cv2.cvtColorTwoPlane(luma, chroma, cv2.COLOR_YUV2BGR_NV12), np.uint8)
    # As in JPEG. OpenCV's own NV12 conversion assumes video's narrower range.
    blue, red = cv2.split(cv2.resize(chroma, luma.shape[::-1]))
    return np.asarray(cv2.cvtColor(cv2.merge((luma, red, blue)), cv2.COLOR_YCrCb2BGR), np.uint8)


def mean_error(canvas: Picture, content: Content, placement: Placement) -> float:
    """How far it is from the CPU's picture, in grey levels."""
    difference = cv2.absdiff(canvas, cpu.resize_and_pad(content, placement))
    return float(difference[placement.paste.slices].mean())
