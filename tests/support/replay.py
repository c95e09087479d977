"""The alert engine, fed with made-up predictions."""

import datetime as dt
from collections import Counter

import numpy as np

from edge_app.alerts.engine import AlertEngine
from edge_app.alerts.results import Result
from edge_app.alerts.rulebook import Rulebook
from edge_app.alerts.rules import Rule
from edge_app.alerts.states import Look, Thresholds
from edge_app.bundles.spec import ModelSpec
from edge_app.core.detections import Detections
from edge_app.core.geometry import Size

FACE, MASK = 0, 1
SIZE, NOON = Size(640, 360), dt.datetime(2027, 1, 4, 12)
DETECTOR = ModelSpec(
    task="detect",
    labels=["face", "mask"],
    input={"shapes": [(640, 384)]},
    output={"form": "yolov5", "strides": [8], "anchors": [[(9, 9)]]},
)
CLASSIFIER = ModelSpec(
    task="classify",
    labels=["sea", "harbor", "town"],
    input={"shapes": [(64, 64)]},
    output={"form": "logits"},
)


def seen(*things, labels=DETECTOR.labels):
    """Each thing is a class, and optionally its left edge, side and score."""
    rows = [(*thing, *(100, 60, 0.9)[len(thing) - 1 :]) for thing in things]
    xyxy = np.array([(left, 100, left + side, 100 + side) for _, left, side, _ in rows], np.float32)
    scores = np.array([np.eye(len(labels))[row[0]] * row[3] for row in rows], np.float32)
    return Detections(xyxy.reshape(-1, 4), scores.reshape(-1, len(labels)), labels)


class Replay:
    """Plays `script`, a function from the time to a prediction, under one rule and any `others`."""

    def __init__(
        self,
        script,
        seconds,
        *,
        rate=25,
        spec=DETECTOR,
        flag=None,
        clock=NOON,
        others=(),
        lines=(),
        **keys,
    ):
        rule = Rule(name="rule", labels=keys.pop("labels", "face"), **keys)
        self.models = {"model": (spec, Thresholds.of(spec, flag).under([rule, *others]))}
        self.engine = AlertEngine(self.models, Rulebook([rule, *others], lines))
        self.results, self.events = [], []
        self._rate, self._clock = rate, clock
        self.play(script, 0, seconds)

    def play(self, script, start, end, size=SIZE):
        for number in range(round(start * self._rate), round(end * self._rate)):
            seconds = number / self._rate
            looks = {"model": Look(script(seconds), size, seconds)}
            decision = self.engine.update(looks, seconds, self._clock)
            self.events += [seconds] * len(decision.triggered)
            keys = {key: value for key, value in vars(decision).items() if key != "triggered"}
            self.results.append(Result("door", number, seconds, "", analysed_by=["model"], **keys))

    @property
    def active(self):
        return [result.seconds for result in self.results if result.alerts]

    @property
    def arrivals(self):
        return list(self.counts("arrival").elements())

    def counts(self, kind):
        counts = Counter()
        for tally in (tally for result in self.results for tally in result.tallies):
            counts[tally.name] += tally.change * (tally.kind == kind)
        return +counts

    @property
    def tracks(self):
        return {detection.track for result in self.results for detection in result.detections}
