import threading
from contextlib import closing

import numpy as np

from edge_app.sources import feed as feed_module
from edge_app.sources.base import Frame, Source
from edge_app.sources.feed import Feed
from edge_app.sources.thumbnails import MotionSensor, thumbnail
from tests.support import pictures
from tests.support.parts import wait_for


class Hanging(Source):
    """Gives ten frames at each open, then hangs, as OpenCV can."""

    live = True

    def __init__(self):
        self.release = threading.Event()

    def frames(self):
        yield from (Frame(pictures.bare()) for _ in range(10))
        self.release.wait()


def test_only_the_newest_frame_waits_and_a_hung_reader_is_replaced(monkeypatch):
    monkeypatch.setattr(feed_module, "STALE_SECONDS", 0.05)
    source = Hanging()
    with closing(Feed(source, drop=True, pace=False, sense_motion=False, frozen_seconds=0)) as feed:
        feed.start(lambda: None)
        wait_for(lambda: feed.count == 10)
        assert (feed.take().index, feed.take()) == (9, None)
        wait_for(feed.lost)
        monkeypatch.setattr(feed_module, "STUCK_SECONDS", 0.05)
        feed.replace_stuck_reader()
        wait_for(lambda: feed.count == 20)
        source.release.set()


def test_sensor_noise_is_not_motion_but_a_distant_face_is():
    random, sensor = np.random.default_rng(0), MotionSensor()
    room = np.full((720, 1280, 3), 90, np.uint8)
    noisy = [thumbnail((room + random.normal(0, 8, room.shape)).astype(np.uint8)) for _ in range(6)]
    assert [sensor.update(small, n / 15) for n, small in enumerate(noisy)][1:] == [False] * 5
    room[300:336, 600:630] = 150
    assert sensor.update(thumbnail(room), 0.4)
