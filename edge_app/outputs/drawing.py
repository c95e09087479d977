"""Draws a result onto a picture: boxes, segments, zones, counts and the alert banner."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Sequence

import cv2
import numpy as np

from edge_app.alerts.lines import Line
from edge_app.alerts.results import Result
from edge_app.bundles.spec import UNKNOWN
from edge_app.core.colours import (
    AMBER,
    BLUE,
    DARK,
    GREEN,
    GREY,
    RED,
    WHITE,
    YELLOW,
    Colour,
    class_colour,
)
from edge_app.core.geometry import Rect, Size, letterbox, size_of
from edge_app.core.images import Picture
from edge_app.core.lettering import text_size, write_text
from edge_app.outputs.messages import CameraStatus
from edge_app.preprocess.cpu import resize_and_pad
from edge_app.sources.base import Frame
from edge_app.tasks.segment import Segmentation, resized_map

TINT_SHARE = 0.45
LIGHT_GREEN_LEVEL = 200
"""A colour with more green than this is too light for white text."""
MIN_LABELLED_BOX = 24
"""Narrower boxes, in pixels, get no caption: in a crowd the text would hide the faces."""


STANDING_COLOURS = {"breaks": RED, "satisfies": GREEN, "exempt": BLUE, "unknown": GREY}


def view(
    camera: CameraStatus, latest: tuple[Frame, Result] | None, *, max_width: int, output: str
) -> Picture:
    """What a live display shows for a camera: its newest frame, or why there is none."""
    size = Size(max_width, max_width * 9 // 16)
    if camera.state == "fault":
        return notice(size, "FAULT: NOT WATCHING", f"{camera.name}: {camera.reason}", AMBER)
    if latest is None:
        return notice(size, camera.state.upper(), camera.name, GREY)
    canvas = annotate(latest[0].picture, latest[1], max_width=max_width, output=output)
    if camera.state == "degraded":
        corner = max(canvas.shape[1] - 260, 0), canvas.shape[0]
        _tag(canvas, "DEGRADED: may miss people", corner, AMBER, 0.55)
    return canvas


def annotate(
    picture: Picture, result: Result, *, max_width: int | None = None, output: str = ""
) -> Picture:
    """An annotated copy, no wider than `max_width`. The banner shows what fires `output`."""
    canvas = with_boxes(picture, result, max_width)
    unit = _unit_of(canvas)
    counts = Counter(d.track_label or UNKNOWN for d in result.detections if d.track)
    facts = [f"{label}: {count}" for label, count in sorted(counts.items())]
    if not result.path:
        facts.append(f"{result.frames_per_second:.0f} frames/s")
    top = 0
    if names := [rule.name for rule in result.alerts if not output or rule.fires(output)]:
        top = banner(canvas, f"ALERT: {', '.join(names)}", RED)
    _tag(canvas, "   ".join([*facts, result.runtime]), (0, top), DARK, 0.55 * unit, below=True)
    if result.scene:
        caption = f"{result.scene.label.replace('_', ' ')} {result.scene.score:.2f}"
        _tag(canvas, caption, (0, len(canvas)), DARK, 0.9 * unit)
    return canvas


def with_boxes(picture: Picture, result: Result, max_width: int | None) -> Picture:
    """A copy with its segments, zones, lines and boxes. A box's colour is its track's standing."""
    canvas, scale = shrunk(picture, max_width)
    size, unit = size_of(canvas), _unit_of(canvas)
    if result.segments:
        _tint(canvas, result.segments, unit)
    for rule in result.rulebook.rules:
        if rule.zone:
            corners = np.rint(np.multiply(rule.zone, size)).astype(np.int32)
            cv2.polylines(canvas, [corners], True, YELLOW, round(2 * unit), cv2.LINE_AA)
    for line in result.rulebook.lines:
        _draw_line(canvas, line, unit)
    for detection in result.detections:
        left, top, right, bottom = (round(edge * scale) for edge in detection.box)
        colour = STANDING_COLOURS[result.standing_of(detection)]
        cv2.rectangle(canvas, (left, top), (right, bottom), colour, round(2 * unit))
        if right - left >= MIN_LABELLED_BOX * unit:
            caption = f"{detection.track_label or detection.label + '?'} {detection.score:.2f}"
            _tag(canvas, caption, (left, top), colour, 0.5 * unit)
    return canvas


def _unit_of(canvas: Picture) -> float:
    return max(max(size_of(canvas)) / 960, 0.6)


def _draw_line(canvas: Picture, line: Line, unit: float) -> None:
    """With an arrow that points `in`."""
    start, end = np.multiply(line.points, size_of(canvas))
    across, down = (end - start) / np.linalg.norm(end - start)
    middle = (start + end) / 2
    points = start, end, middle, middle + 36 * unit * np.array([down, -across])
    first, last, tail, tip = (tuple(np.rint(point).astype(int).tolist()) for point in points)
    cv2.line(canvas, first, last, WHITE, round(2 * unit), cv2.LINE_AA)
    cv2.arrowedLine(canvas, tail, tip, WHITE, round(2 * unit), cv2.LINE_AA, tipLength=0.35)
    _tag(canvas, line.name, (tail[0] + 4, tail[1] - round(16 * unit)), DARK, 0.5 * unit)


_PALETTE = np.array([class_colour(number) for number in range(256)], np.uint8)


def _tint(canvas: Picture, segments: Segmentation, unit: float) -> None:
    """Colour each class's area but the background's, and list them down the right edge."""
    size = size_of(canvas)
    colours = resized_map(_PALETTE[segments.class_map], size)
    tinted = cv2.addWeighted(canvas, 1 - TINT_SHARE, colours, TINT_SHARE, 0)
    labels = segments.class_names
    if segments.background is None:
        canvas[:] = tinted
    else:
        wanted = segments.class_map != labels.index(segments.background)
        cv2.copyTo(tinted, resized_map(wanted.view(np.uint8), size), canvas)
    listed = [(label, s) for label, s in segments.shares.items() if label != segments.background]
    for row, (label, share) in enumerate(listed):
        corner = size.width - round(150 * unit), round((64 + 24 * row) * unit)
        colour = class_colour(labels.index(label))
        _tag(canvas, f"{label} {share:.0%}", corner, colour, 0.5 * unit, below=True)


def as_jpeg(picture: Picture, quality: int = 78) -> bytes:
    return cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()


def shrunk(picture: Picture, max_width: int | None) -> tuple[Picture, float]:
    """A copy that is no wider than `max_width`, and its scale."""
    source = size_of(picture)
    if not max_width or source.width <= max_width:
        return picture.copy(), 1.0
    scale = max_width / source.width
    size = max_width, max(round(source.height * scale), 1)
    return np.asarray(cv2.resize(picture, size), np.uint8), scale


def banner(canvas: Picture, text: str, colour: Colour) -> int:
    """Frame the picture in `colour`, write across its top, and give the height used."""
    width, height = size_of(canvas)
    unit = _unit_of(canvas)
    scale = min(1.1 * unit, 0.94 * width / max(text_size(text, 1, 2).width, 1))
    text_width, text_height = text_size(text, scale, round(2 * unit))
    depth = round(52 * unit)
    cv2.rectangle(canvas, (0, 0), (width, height), colour, round(10 * unit))
    cv2.rectangle(canvas, (0, 0), (width, depth), colour, cv2.FILLED)
    corner = (width - text_width) // 2, (depth + text_height) // 2 - round(2 * unit)
    write_text(canvas, text, corner, scale, WHITE, round(2 * unit))
    return depth


def notice(size: Size, headline: str, detail: str, colour: Colour) -> Picture:
    """What to show in place of a picture, so that an old frame is never taken for the present."""
    canvas = np.full((size.height, size.width, 3), DARK, np.uint8)
    top = banner(canvas, headline, colour)
    for number, line in enumerate(textwrap.wrap(detail, max(size.width // 13, 10)), 2):
        write_text(canvas, line, (24, top + 30 * number), 0.65, WHITE)
    return canvas


def side_by_side(pictures: Sequence[Picture], cell: Size) -> Picture:
    """A grid of pictures, each of which is centred in a cell."""
    columns = int(np.ceil(len(pictures) ** 0.5))
    rows = -(-len(pictures) // columns)
    sheet = np.zeros((rows * cell.height, columns * cell.width, 3), np.uint8)
    for number, picture in enumerate(pictures):
        row, column = divmod(number, columns)
        area = Rect(column * cell.width, row * cell.height, *cell)
        sheet[area.slices] = fitted(picture, cell)
    return sheet


def fitted(picture: Picture, size: Size) -> Picture:
    return (
        picture
        if size_of(picture) == size
        else resize_and_pad(picture, letterbox(size_of(picture), size))
    )


def _tag(
    canvas: Picture,
    text: str,
    corner: tuple[int, int],
    colour: Colour,
    scale: float,
    *,
    below: bool = False,
) -> None:
    thickness = max(round(2 * scale), 1)
    width, height = text_size(text, scale, thickness)
    margin = max(round(10 * scale), 4)
    left, top = corner[0], corner[1] if below else max(corner[1] - height - 2 * margin, 0)
    cv2.rectangle(
        canvas,
        (left, top),
        (left + width + 2 * margin, top + height + 2 * margin),
        colour,
        cv2.FILLED,
    )
    ink = DARK if colour[1] > LIGHT_GREEN_LEVEL else WHITE
    write_text(canvas, text, (left + margin, top + margin + height), scale, ink, thickness)
