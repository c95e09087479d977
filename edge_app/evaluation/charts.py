"""Pictures of results, drawn with OpenCV so that a board needs no plotting library."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_app.bundles.spec import UNKNOWN
from edge_app.core.colours import DARK, GREY, WHITE, Colour, class_colour
from edge_app.core.geometry import Rect
from edge_app.core.images import Picture
from edge_app.core.lettering import text_size, write_text

ROW_PIXELS = 22


def confusion_picture(counts: NDArray[np.int_], labels: Sequence[str]) -> Picture:
    """Rows are the true classes and columns the model's answers. Hits are green, misses red."""
    margin = max(_text_width(label) for label in [*labels, "true class, by answer"]) + 14
    side = ROW_PIXELS * len(labels)
    names = np.full((side, margin, 3), 255, np.uint8)
    for row, label in enumerate(labels):
        _write(names, label, 6, row * ROW_PIXELS)
    sheet = np.full((margin + side, margin + side, 3), 255, np.uint8)
    sheet[margin:, :margin], sheet[:margin, margin:] = names, np.rot90(names)
    sheet[margin::ROW_PIXELS, margin:] = sheet[margin:, margin::ROW_PIXELS] = 232
    _write(sheet, "true class, by answer", 6, margin - ROW_PIXELS)
    for row, column in zip(*np.nonzero(counts)):
        cell = Rect(margin + column * ROW_PIXELS, margin + row * ROW_PIXELS, ROW_PIXELS, ROW_PIXELS)
        strength = 0.3 + 0.7 * counts[row, column] / counts[row].sum()
        sheet[cell.slices] = 255 - strength * np.array(
            (150, 60, 170) if row == column else (190, 190, 0)
        )
        text = str(counts[row, column])
        _write(sheet, text, cell.left + (ROW_PIXELS - _text_width(text)) // 2, cell.top)
    return sheet


def precision_recall_picture(curves: Mapping[str, NDArray[np.float64]]) -> Picture:
    """Each class's precision, given at evenly spaced recalls from 0 to 1."""
    left, top, side = 60, 40, 500
    captions = [f"{label} {curve.mean():.3f}" for label, curve in curves.items()]
    height = max(top + side + 50, top + ROW_PIXELS * (len(curves) + 1))
    width = left + side + 60 + max(map(_text_width, captions))
    sheet = np.full((height, width, 3), 255, np.uint8)
    for tenth in range(11):
        along = tenth * side // 10
        sheet[top + along, left : left + side] = sheet[top : top + side, left + along] = 225
        _write(sheet, f"{tenth / 10:.1f}", left + along - 10, top + side + 2)
        _write(sheet, f"{tenth / 10:.1f}", left - 32, top + side - along - 12)
    _write(sheet, "precision, at IoU 0.5", 8, 4)
    _write(sheet, "recall", left + side // 2 - 20, top + side + 24)
    _write(sheet, "AP50", left + side + 20, top - ROW_PIXELS)
    for number, (curve, caption) in enumerate(zip(curves.values(), captions)):
        points = np.column_stack((np.linspace(0, 1, len(curve)), 1 - curve)) * side + (left, top)
        cv2.polylines(sheet, [points.astype(np.int32)], False, class_colour(number), 2, cv2.LINE_AA)
        row = top + number * ROW_PIXELS
        sheet[Rect(left + side + 20, row + 3, 16, 16).slices] = class_colour(number)
        _write(sheet, caption, left + side + 44, row)
    return sheet


def tile_map(
    canvas: Picture, scale: float, tiles: Sequence[Rect], labels: Sequence[str]
) -> Picture:
    """The picture at `scale`, tinted by each tile's label, with a legend of their shares."""
    ranked = Counter(labels).most_common()
    colours = {
        label: GREY if label == UNKNOWN else class_colour(n) for n, (label, _) in enumerate(ranked)
    }
    tint = np.zeros_like(canvas)
    for tile, label in zip(tiles, labels):
        cv2.rectangle(
            tint,
            [int(side * scale + 1) - (n < 2) for n, side in enumerate(tile)],
            colours[label],
            cv2.FILLED,
        )
    canvas = np.asarray(cv2.addWeighted(canvas, 0.55, tint, 0.45, 0), np.uint8)
    for tile, label in zip(tiles, labels):
        if _text_width(label) < tile.width * scale - 8:
            _write(canvas, label, round(tile.left * scale) + 4, round(tile.top * scale), WHITE)

    lines = [f"{label} {count / len(labels):.0%}" for label, count in ranked]
    legend = np.full((ROW_PIXELS * len(lines), max(map(_text_width, lines)) + 44, 3), 255, np.uint8)
    for row, (line, (label, _)) in enumerate(zip(lines, ranked)):
        legend[Rect(8, row * ROW_PIXELS + 3, 16, 16).slices] = colours[label]
        _write(legend, line, 32, row * ROW_PIXELS)
    zoom = max(len(canvas) / 1200, 1)
    parts = canvas, cv2.resize(legend, None, fx=zoom, fy=zoom)
    height = max(map(len, parts))
    return np.hstack(
        [
            np.pad(part, ((0, height - len(part)), (0, 0), (0, 0)), constant_values=255)
            for part in parts
        ]
    )


def _text_width(text: str) -> int:
    return text_size(text, 0.45).width


def _write(canvas: Picture, text: str, left: int, top: int, colour: Colour = DARK) -> None:
    write_text(canvas, text, (int(left), int(top) + 16), 0.45, colour)
