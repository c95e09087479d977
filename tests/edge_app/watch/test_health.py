"""A camera's state, with a clock, frames and models that the test controls."""

import queue
import threading
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from edge_app.alerts.rulebook import Rulebook
from edge_app.alerts.rules import Rule
from edge_app.alerts.states import Thresholds
from edge_app.core.errors import ModelError
from edge_app.core.images import Jpeg, pixels_of
from edge_app.sources.base import Frame, Source
from edge_app.sources.feed import Feed
from edge_app.sources.sampling import Sampler
from edge_app.sources.tampering import TamperCheck, picture_flaw
from edge_app.sources.thumbnails import thumbnail
from edge_app.tasks.classify import Classification
from edge_app.watch.camera import Camera
from edge_app.watch.workers import ModelWorker
from tests.support import pictures
from tests.support.parts import FakeClock, wait_for
from tests.support.replay import CLASSIFIER, DETECTOR, FACE, seen

NOISE = np.random.default_rng(0).normal(0, 3, (4, 540, 960, 1))
ROOM = pictures.masked()


def filmed(picture):
    return [np.clip(picture + noise, 0, 255).astype(np.uint8) for noise in NOISE]


class Handed(Source):
    live = True

    def __init__(self):
        self.contents = queue.Queue()

    def frames(self):
        while (content := self.contents.get()) is not None:
            yield Frame(content)
            self.contents.task_done()


class FakeModel:
    def __init__(self, name, spec, predict):
        self.name, self.spec, self.predict = name, spec, predict
        self.runtime = SimpleNamespace(name="fake", workers=1, preparing=False)
        self.answers = threading.Event()
        self.answers.set()

    @property
    def task(self):
        return self

    def follow(self, content, seconds, memory):
        return self(content), None

    def __call__(self, content):
        self.answers.wait()
        return self.predict(pixels_of(content))

    def close(self):
        self.answers.set()


class Rig:
    """A detector, and a classifier that looks once a second at the picture and at its left half."""

    def __init__(self):
        def classify(picture):
            return Classification(np.eye(3)[int(picture.shape[1] < 900)], CLASSIFIER.labels)

        self.clock, self.source, self.events = FakeClock(), Handed(), []
        self.detector = FakeModel("faces", DETECTOR, lambda _: seen())
        self.classifier = FakeModel("scenes", CLASSIFIER, classify)
        self.workers = [
            ModelWorker(
                model, Thresholds.of(model.spec, None), lambda: None, **keys, clock=self.clock
            )
            for model, keys in ((self.detector, {}), (self.classifier, {"per_second": 1}))
        ]
        sampler = Sampler(10, sense_motion=True, tamper_check=TamperCheck(15, check_lens=True))
        feed = Feed(self.source, sampler, lambda: None, drop=True, clock=self.clock)
        left = [(0, 0), (0.5, 0), (0.5, 1)]
        rules = [
            Rule(name="no-mask", labels="face"),
            Rule(name="left", labels="harbor", zone=left, dwell_seconds=100),
        ]
        self.camera = Camera("door", feed, self.workers, min_per_second=2, clock=self.clock)
        self.camera.follow(Rulebook(rules))
        feed.start()

    def play(self, seconds, contents=filmed(ROOM), rate=5):  # noqa: B008
        for number in range(round(seconds * rate)):
            self.clock.seconds += 1 / rate
            if contents:
                self.source.contents.put(contents[number % len(contents)])
                self.source.contents.join()
            self.camera.start_frame()
            working = [worker for worker in self.workers if worker.model.answers.is_set()]
            wait_for(lambda: not any(w._running for w in working), every=0.0005)  # noqa: B023
            for _, _, events in self.camera.finished():
                self.events += events
            self.status = self.camera.check()
        return self.status.state


@pytest.fixture
def rig():
    rig = Rig()
    yield rig
    rig.camera.feed.stop()
    rig.source.contents.put(None)
    for worker in rig.workers:
        worker.close()


def test_a_slow_start_is_no_fault_but_silence_is(rig):
    assert rig.play(9, contents=None) == "starting"
    assert rig.play(8) == "watching"
    assert rig.play(6, contents=None) == "fault"
    assert rig.play(1) == "watching"


def test_a_hung_detector_is_a_fault_and_in_the_end_needs_a_restart(rig):
    rig.detector.predict = lambda _: seen((FACE,))
    assert (rig.play(2), len(rig.status.alerts)) == ("watching", 1)
    rig.detector.answers.clear()
    assert (rig.play(11), rig.status.alerts, rig.camera.health.is_stalled) == ("fault", (), False)
    rig.play(120, rate=0.2)
    assert rig.camera.health.is_stalled
    rig.detector.answers.set()
    assert rig.play(1) == "watching"


@pytest.mark.parametrize("hangs", [True, False])
def test_a_per_second_model_that_hangs_or_fails_is_degraded_and_the_other_still_alerts(rig, hangs):
    def fail(_):
        raise ModelError("The model scenes has failed.")

    rig.play(2)
    if hangs:
        rig.classifier.answers.clear()
    else:
        rig.classifier.predict = fail
    rig.detector.predict = lambda _: seen((FACE,))
    assert rig.play(13) == "degraded"
    assert ("scenes" in rig.status.reason, len(rig.status.alerts)) == (True, 1)


def test_a_very_slow_model_is_degraded_and_still_alerts(rig):
    rig.detector.predict = lambda _: seen((FACE,))
    for _ in range(4):
        rig.detector.answers.clear()
        waiting = rig.play(12)
        rig.detector.answers.set()
        rig.play(0.2)
    assert (waiting, len(rig.status.alerts)) == ("degraded", 1)


def test_frames_that_never_decode_are_a_fault(rig):
    rig.play(1)
    assert rig.play(12, [Jpeg(b"junk", (960, 540), "a frame")]) == "fault"


def test_too_few_frames_to_catch_a_walker_are_degraded(rig):
    assert [rig.play(8, rate=rate) for rate in (2, 1, 2)] == ["watching", "degraded", "watching"]


def test_a_model_too_slow_for_a_walker_is_degraded_even_while_nothing_moves(rig):
    def slowly(_):
        rig.clock.seconds += 0.9
        return seen()

    rig.detector.predict = slowly
    assert rig.play(12) == "degraded"


def with_clock(picture):
    text = ("2027-01-04 08:00:00", (10, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 2)
    return cv2.putText(picture.astype(np.uint8), *text)


@pytest.mark.parametrize(
    ("picture", "words"),
    [
        (ROOM // 40, "black"),
        (cv2.GaussianBlur(ROOM, (0, 0), 90) // 3 + 60, "not covered"),
        (cv2.add(ROOM, (225, 225, 225, 0)), "dazzled"),
        (cv2.GaussianBlur(ROOM, (0, 0), 10), "blurred"),
    ],
    ids=["black", "taped", "dazzled", "blurred"],
)
def test_a_lens_that_shows_nothing_is_a_fault(rig, picture, words):
    rig.play(2)
    assert rig.play(1, filmed(with_clock(picture))) == "watching"
    assert rig.play(4, filmed(with_clock(picture))) == "fault"
    assert words in rig.status.reason
    assert rig.play(2) == "watching"


def test_a_lit_face_in_a_dark_room_is_watched_and_a_frozen_one_is_not(rig):
    dark = filmed(ROOM // 40)
    assert rig.play(5, dark) == "fault"
    rig.detector.predict = lambda _: seen((FACE,))
    assert (rig.play(3, dark), len(rig.events)) == ("watching", 1)
    assert (rig.play(18, [ROOM]), rig.status.alerts, len(rig.events)) == ("fault", (), 1)


def test_a_classifiers_rule_judges_its_zone(rig):
    rig.play(103, rate=2)
    assert [(event.rule, event.label) for event in rig.events] == [("left", "harbor")]


def test_real_scenes_have_no_flaw_by_day_or_by_night(data):
    for path in sorted((data / "videos").iterdir()):
        picture = cv2.VideoCapture(str(path)).read()[1]
        assert [picture_flaw(thumbnail(picture // dim)) for dim in (1, 3)] == ["", ""], path


def test_new_rules_get_a_look_at_a_still_picture_at_once(rig):
    looks = []
    rig.detector.predict = lambda _: looks.append(rig.clock.seconds) or seen()
    rig.play(10)
    for _ in range(3):
        looks.clear()
        rig.camera.follow(Rulebook([Rule(name="masked", labels="mask")]))
        rig.play(0.4)
        assert len(looks) == 1
