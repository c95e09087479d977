"""Whether a camera is really being watched."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence

from edge_app.core.waiting import Clock
from edge_app.outputs.messages import State
from edge_app.sources.feed import Feed
from edge_app.watch.workers import ModelWorker

SILENT_SECONDS = 10.0
"""A model that has worked is at fault once it takes this long."""
SILENT_ANSWERS = 4
"""Or, if that is longer, as long as this many of its answers take. Slow is only degraded."""
STALLED_SECONDS = 120.0
"""After this long, only a restart of the app will help."""
RATE_WINDOW_SECONDS = 5.0
SLOW_SHARE, RECOVERED_SHARE = 0.75, 0.9
"""Hysteresis on the lowest rate, so that a camera set to just that rate does not flap."""


class Health:
    """`watching` means that frames are being analysed, often enough to catch someone walking."""

    def __init__(
        self, feed: Feed, workers: Sequence[ModelWorker], min_per_second: float, clock: Clock
    ) -> None:
        self._feed = feed
        self._workers = workers
        self._detectors = [worker for worker in workers if worker.model.spec.task == "detect"]
        self._min_per_second = min_per_second if feed.source.live and self._detectors else 0
        self._clock = clock
        self.has_analysed = False
        self.is_stalled = False
        self.model_errors: dict[str, str] = {}
        self.flaw = ""
        """What is wrong with the frames that do come, if anything."""
        self._silent_models: dict[str, str] = {}
        self._sample_times: deque[float] = deque()
        self._steady_since = self._progress_at = clock()
        self._is_slow = False

    @property
    def failed_models(self) -> dict[str, str]:
        """Why each has failed, by its name."""
        return {**self.model_errors, **self._silent_models}

    @property
    def blindness(self) -> str:
        """Why the frames that do come can raise no alert, if they cannot."""
        failed = self.failed_models
        # Frames wait for every model that has no pace of its own.
        holds_up = [
            w.name for w in self._workers if w.name in self._silent_models and not w.per_second
        ]
        if holds_up or len(failed) == len(self._workers):
            return failed[holds_up[0] if holds_up else self._workers[0].name]
        return self.flaw

    def note_sample(self, *, analysed: bool) -> None:
        """A sample was analysed, or was passed over because nothing in it needed to be."""
        now = self._progress_at = self._clock()
        if not self.has_analysed:
            self._steady_since = now
        self.has_analysed = self.has_analysed or analysed
        self._sample_times.append(now)
        while self._sample_times[0] <= now - RATE_WINDOW_SECONDS:
            self._sample_times.popleft()

    def check(self) -> tuple[State, str]:
        """The state, and the reason for a fault or for being degraded."""
        now = self._clock()
        is_preparing = any(worker.model.runtime.preparing for worker in self._workers)
        self._check_models()
        reason = self._feed.lost()
        if reason or is_preparing or self._silent_models or not self._feed.count:
            self._steady_since = self._progress_at = now
            self._is_slow = False
        reason = reason or self.blindness
        if not reason and self._feed.source.live and self._has_stopped(now):
            reason = "Pictures are coming, but none can be analysed."
        if reason:
            return "fault", reason
        if is_preparing:
            return "preparing", ""
        if not self.has_analysed:
            return "starting", ""
        if self.failed_models:
            return "degraded", next(iter(self.failed_models.values()))
        if self._check_rate(now):
            return "degraded", (
                f"Fewer than {self._min_per_second:g} frames a second can be analysed, so someone "
                "walking past may be missed. Raise the camera's frame rate or the model's "
                "per_second, or give this computer less to do."
            )
        return "watching", ""

    def _has_stopped(self, now: float) -> bool:
        is_busy = any(
            not worker.has_answered and worker.silent_seconds() for worker in self._workers
        )
        return now - self._progress_at > max(map(_patience, self._workers)) and not is_busy

    def _check_models(self) -> None:
        waits = [(worker, worker.silent_seconds()) for worker in self._workers]
        self.is_stalled = any(seconds > STALLED_SECONDS for _, seconds in waits)
        is_live = self._feed.source.live
        self._silent_models = {
            worker.name: f"The model {worker.name} has stopped answering."
            for worker, seconds in waits
            if seconds > (_patience(worker) if is_live and worker.has_answered else STALLED_SECONDS)
        }

    def _check_rate(self, now: float) -> bool:
        if self._min_per_second and now - self._steady_since >= RATE_WINDOW_SECONDS:
            # While nothing moves, samples pass quickly however slow the models are.
            rate = min(
                len(self._sample_times) / RATE_WINDOW_SECONDS,
                *(worker.best_rate() for worker in self._detectors),
            )
            share = RECOVERED_SHARE if self._is_slow else SLOW_SHARE
            self._is_slow = rate < share * self._min_per_second
        return self._is_slow


def _patience(worker: ModelWorker) -> float:
    seconds = max(SILENT_SECONDS, SILENT_ANSWERS * worker.usual_seconds())
    return min(seconds, STALLED_SECONDS)
