"""Tries DVPP against the CPU on this very board, and chooses between them."""

from __future__ import annotations

import logging
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import cv2
import numpy as np

from edge_app.board.npu import has_npu
from edge_app.core.geometry import Size, letterbox
from edge_app.core.images import Content, Jpeg, read_image
from edge_app.preprocess import cpu
from edge_app.preprocess.dvpp import Dvpp, DvppError, Kind, mean_error
from edge_app.sources.demo import SAMPLE_PICTURE

log = logging.getLogger(__name__)

# The two chips pad a decoded row of 800 differently, so a wrong stride cannot pass unseen.
CHECKED_SIZES = (Size(800, 600), Size(1280, 720))
TARGET = Size(576, 320)
MAX_MEAN_ERROR = 4.0
"""In grey levels. Halved chroma costs about 1, and the wrong colour range about 8."""
TIMED_RUNS = 7


@dataclass(frozen=True)
class DvppCheck:
    kind: Kind
    failure: str = ""
    full_range: bool = True
    mean_error: float = float("inf")
    dvpp_seconds: float = 0.0
    cpu_seconds: float = 0.0

    @property
    def is_right(self) -> bool:
        return self.mean_error <= MAX_MEAN_ERROR

    def __str__(self) -> str:
        what = "JPEG decoding and resizing" if self.kind == "jpeg" else "Resizing"
        if self.failure:
            return f"{what}: {self.failure}"
        return (
            f"{what}: DVPP's picture is {'right' if self.is_right else 'WRONG'} (off by "
            f"{self.mean_error:.1f} "
            f"levels), in {self.dvpp_seconds * 1000:.1f} ms against the CPU's "
            f"{self.cpu_seconds * 1000:.1f}."
        )


def check_dvpp(dvpp: Dvpp) -> list[DvppCheck]:
    pictures = [
        np.asarray(cv2.resize(read_image(SAMPLE_PICTURE), size), np.uint8) for size in CHECKED_SIZES
    ]
    jpegs = [cv2.imencode(".jpg", picture)[1].tobytes() for picture in pictures]
    return [
        _check(
            dvpp, "jpeg", lambda number: Jpeg(jpegs[number], CHECKED_SIZES[number], "the check")
        ),
        _check(dvpp, "pixels", lambda number: pictures[number]),
    ]


def _check(dvpp: Dvpp, kind: Kind, sample: Callable[[int], Content]) -> DvppCheck:
    placements = [letterbox(size, TARGET) for size in CHECKED_SIZES]

    def worst_error(full_range: bool) -> float:
        errors = []
        for number, placement in enumerate(placements):
            found = dvpp.resize_or_fail(sample(number), placement, full_range=full_range)
            errors.append(mean_error(found, sample(number), placement))
        return float(max(errors))

    try:
        # No document says which range DVPP gives for RGB input, so both are tried.
        error, full_range = min((worst_error(full), full) for full in (True, False))
        on_dvpp = _median_seconds(
            lambda: dvpp.resize_or_fail(sample(-1), placements[-1], full_range=full_range)
        )
    except DvppError as failure:
        return DvppCheck(kind, str(failure))
    return DvppCheck(
        kind,
        "",
        full_range,
        error,
        on_dvpp,
        _median_seconds(lambda: cpu.resize_and_pad(sample(-1), placements[-1])),
    )


def _median_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(TIMED_RUNS):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


@dataclass(frozen=True)
class Preprocessor:
    resize: cpu.Resizer = cpu.resize_and_pad
    takes_jpeg: bool = False
    """Whether sources should leave JPEG frames undecoded."""


@contextmanager
def open_preprocessor(choice: str, device_id: int = 0) -> Iterator[Preprocessor]:
    """`auto` takes DVPP for what it does right and faster; `dvpp`, for all that it does right."""
    dvpp = None
    try:
        if choice == "dvpp" or (choice == "auto" and has_npu(device_id)):
            dvpp = Dvpp(device_id)
    except DvppError as error:
        if choice == "dvpp":
            raise
        log.warning("%s The CPU prepares the frames.", error)
    if dvpp is None:
        yield Preprocessor()
        return
    with closing(dvpp):
        checks = check_dvpp(dvpp)
        for check in checks:
            is_taken = check.is_right and (
                choice == "dvpp" or check.dvpp_seconds < check.cpu_seconds
            )
            log.info("%s Using %s.", check, "DVPP" if is_taken else "the CPU")
            if is_taken:
                dvpp.full_range[check.kind] = check.full_range
        if not dvpp.full_range:
            if choice == "dvpp":
                raise DvppError("DVPP does not give the CPU's picture here. Use --preprocess cpu.")
            dvpp.close()
        yield Preprocessor(dvpp.resize, "jpeg" in dvpp.full_range)
