"""Which of one camera's frames go to which models, and their return in order."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from edge_app.alerts.subjects import Polygon
from edge_app.core.waiting import RateLimit
from edge_app.sources.feed import Feed
from edge_app.sources.sampling import FeedFrame
from edge_app.watch.gate import Gate
from edge_app.watch.workers import Job, ModelWorker

MAX_PENDING_FRAMES = 12
MEMORY_LAG_JOBS = 3
"""A job builds on one that is at most this many before it. That many run at once."""


@dataclass(frozen=True)
class Scheduled:
    item: FeedFrame
    jobs: dict[str, tuple[FeedFrame, Job]]
    """By model, with the frame that it was given, which is an earlier one for a late answer."""


class Scheduler:
    """Frames go in by `start_frame`, and come out of `finished` in the same order.

    A file waits for every answer, so that it replays the same way each time. A live camera does
    not wait for a `per_second` model.
    """

    def __init__(self, feed: Feed, workers: Sequence[ModelWorker]) -> None:
        self.zones: Mapping[str, Sequence[Polygon]] = {}
        """The parts of the picture that each classifier looks at too."""
        self._feed = feed
        self._gated = [worker for worker in workers if not worker.per_second]
        self._paced = [(w, RateLimit(w.per_second)) for w in workers if w.per_second]
        self._gate = Gate({worker.model.spec.task for worker in workers})
        self._recent_jobs = {w.name: deque[Job](maxlen=MEMORY_LAG_JOBS) for w in workers}
        self._next: FeedFrame | None = None
        self._pending: deque[Scheduled] = deque()
        self._background_jobs: dict[str, tuple[FeedFrame, Job]] = {}

    @property
    def done(self) -> bool:
        return self._feed.exhausted and not self._next and not self._pending

    def start_frame(self, *, is_tracking: bool, sees_object: bool) -> bool:
        """Hand the next frame to the models that want it, if there is one and they have room."""
        if len(self._pending) >= MAX_PENDING_FRAMES or not all(w.has_room for w in self._gated):
            return False
        item = self._take()
        if item is None:
            return False
        jobs = {}
        if item.is_sample:
            is_due = self._gate.is_due(item)
            # Whether anyone is in view depends on the frames that are still with the models.
            is_followed = is_tracking or (sees_object and self._gate.is_due_for_parked(item))
            is_sure = is_due or (is_followed and self._feed.source.live)
            if not is_sure and any(pending.jobs for pending in self._pending):
                return False
            if is_due or is_followed:
                self._gate.note_look(item)
                jobs = {worker.name: self._submit(worker, item) for worker in self._gated}
            waiting = self._background_jobs if self._feed.source.live else jobs
            for worker, limit in self._paced:
                if worker.name not in waiting and (item.frame.path or limit.take(item.seconds)):
                    waiting[worker.name] = self._submit(worker, item)
        self._pending.append(Scheduled(item, jobs))
        self._next = None
        return True

    def look_again(self) -> None:
        """At the next sample, however still it is."""
        self._gate.forget_last_look()

    def finished(self) -> Iterator[Scheduled]:
        while self._pending and all(job.done() for _, job in self._pending[0].jobs.values()):
            scheduled = self._pending.popleft()
            for name in [n for n, (_, job) in self._background_jobs.items() if job.done()]:
                scheduled.jobs[name] = self._background_jobs.pop(name)
            yield scheduled

    def _take(self) -> FeedFrame | None:
        if (self._feed.drops or not self._next) and (newer := self._feed.take()):
            self._next = newer.in_place_of(self._next) if self._next else newer
        return self._next

    def _submit(self, worker: ModelWorker, item: FeedFrame) -> tuple[FeedFrame, Job]:
        recent = self._recent_jobs[worker.name]
        if item.frame.path:
            earlier = None
        elif self._feed.source.live:
            earlier = next((job for job in reversed(recent) if job.done()), None)
        else:  # Always the same one, whichever have finished.
            earlier = recent[0] if len(recent) == MEMORY_LAG_JOBS else None
        recent.append(worker.submit(item, self.zones.get(worker.name, ()), earlier))
        return item, recent[-1]
