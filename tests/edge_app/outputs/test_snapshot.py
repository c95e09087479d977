"""Snapshots hide faces that no detector has found."""

import cv2
import numpy as np
import pytest

from edge_app.outputs.messages import Evidence
from edge_app.outputs.snapshot import snapshot
from edge_app.sources.base import Frame
from edge_app.sources.sampling import Sampler

RANDOM = np.random.default_rng(0)
ROOM, FACE = RANDOM.integers(0, 256, (360, 640, 3), np.uint8), RANDOM.integers(0, 256, (80, 80, 3))
WHERE = np.s_[100:180, 300:380]


def colours(picture):
    return len(np.unique(picture.reshape(-1, 3), axis=0))


def with_visitor():
    picture = ROOM.copy()
    picture[WHERE] = FACE
    return picture


def snapshot_after(*spells):
    """Each spell is a picture and its seconds. The event is in the last frame."""
    sampler, seconds = Sampler(), 0
    for picture, length in spells:
        for _ in range(length):
            seconds += 1
            item = sampler.describe(Frame(picture), 0, seconds)
    return snapshot(Evidence(item.frame, item.background), None, pixelated=True)


@pytest.mark.parametrize("waited_seconds", [1, 50])
def test_known_background_stays_sharp_and_whoever_stands_before_it_does_not(waited_seconds):
    hidden = snapshot_after((ROOM, 70), (with_visitor(), waited_seconds))
    assert colours(hidden[WHERE]) <= 36
    np.testing.assert_array_equal(hidden[:, :240], ROOM[:, :240])


def test_with_no_background_yet_everything_is_coarse():
    assert colours(snapshot_after((with_visitor(), 50))) <= 40 * 23
    assert colours(snapshot(Evidence(Frame(ROOM)), None, pixelated=True)) <= 40 * 23


@pytest.mark.parametrize(
    "seen",
    [
        {"boxes": [(100, 20, 420, 340)]},
        {"region": np.pad(np.ones((32, 32), bool), ((2, 2), (10, 22)))},
    ],
)
def test_a_large_face_gets_larger_blocks(seen):
    picture = cv2.resize(ROOM[:20, :40], (640, 360))
    assert (
        colours(snapshot(Evidence(Frame(picture), **seen), None, pixelated=True)[20:340, 100:420])
        <= 36
    )


def test_a_plain_snapshot_is_the_frame():
    np.testing.assert_array_equal(snapshot(Evidence(Frame(ROOM)), None, pixelated=False), ROOM)
