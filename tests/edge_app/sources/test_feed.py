import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.sources.base import Frame, Source
from edge_app.sources.feed import Feed
from edge_app.sources.sampling import Sampler
from edge_app.sources.thumbnails import MotionSensor, thumbnail
from tests.support import pictures
from tests.support.parts import FakeClock, wait_for


class Hanging(Source):
    """Gives ten frames at each open, then hangs, as a driver can."""

    live = True

    def __init__(self):
        self.release = threading.Event()

    def frames(self):
        yield from (Frame(pictures.bare()) for _ in range(10))
        self.release.wait()


def test_only_the_newest_frame_waits_and_a_hung_reader_is_replaced():
    source, clock = Hanging(), FakeClock()
    feed = Feed(source, Sampler(), lambda: None, drop=True, clock=clock)
    feed.start()
    wait_for(lambda: feed.count == 10)
    assert (feed.take().index, feed.take(), feed.lost()) == (9, None, "")
    clock.seconds += 60
    assert feed.lost()
    feed.replace_stuck_reader()
    wait_for(lambda: feed.count == 20)
    feed.stop()
    source.release.set()


@given(st.floats(1, 60), st.integers(0, 99))
def test_about_ten_frames_a_second_are_samples_however_they_jitter(rate, seed):
    times = (np.arange(300) + np.random.default_rng(seed).uniform(0, 0.4, 300)) / rate
    sampler, frame = Sampler(10), Frame(np.zeros((4, 4, 3), np.uint8))
    samples = sum(sampler.describe(frame, 0, seconds).is_sample for seconds in times)
    assert samples / times[-1] == pytest.approx(min(rate, 10), rel=0.15)


def test_sensor_noise_is_not_motion_but_a_distant_face_is():
    random, sensor = np.random.default_rng(0), MotionSensor()
    room = np.full((720, 1280, 3), 90, np.uint8)
    noisy = [thumbnail((room + random.normal(0, 8, room.shape)).astype(np.uint8)) for _ in range(6)]
    assert [sensor.update(small, n / 15) for n, small in enumerate(noisy)][1:] == [False] * 5
    room[300:336, 600:630] = 150
    assert sensor.update(thumbnail(room), 0.4)
