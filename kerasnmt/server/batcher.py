"""Merges the sentences of concurrent requests into batches.

There are two lanes, each with its own workers, because a batch cannot be interrupted: a short
request that had to wait for a document's batch, or ride in one, would take as long as that batch.
"""

import dataclasses
import math
import threading
from collections import deque
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from kerasnmt.engine.batching import plan_batches
from kerasnmt.engine.interface import Arrival, BatchEngine, Sentence
from kerasnmt.results.hypothesis import Hypothesis
from kerasnmt.server.metrics import Metrics

# A call of at most this many source tokens takes the short lane.
SHORT_TOKENS = 128


class Abandoned(Exception):
    """Nobody waits for this request's answer any more."""


class Ticket:
    """Stands for one request, which may call the batcher several times."""

    def __init__(self) -> None:
        self.abandoned = False
        self.has_waited = False


@dataclasses.dataclass(eq=False)
class _Call:
    ticket: Ticket
    engine: BatchEngine
    sentences: Sequence[Sentence]
    waiting: list[int]  # The sentences that no batch has taken, longest first.
    found: dict[int, list[Hypothesis]] = dataclasses.field(default_factory=dict)
    error: Exception | None = None
    settled: threading.Event = dataclasses.field(default_factory=threading.Event)


class _Place(NamedTuple):
    call: _Call
    position: int

    @property
    def sentence(self) -> Sentence:
        return self.call.sentences[self.position]


@dataclasses.dataclass
class _Lane:
    wake: threading.Condition
    calls: deque[_Call] = dataclasses.field(default_factory=deque)  # Those with sentences waiting.
    running: int = 0  # Sentences.

    def can_start(self) -> bool:
        """Batches on separate cores lose nothing to each other; a GPU takes one at a time."""
        return bool(self.calls) and not (self.running and self.calls[0].engine.on_gpu)


class Batcher:
    def __init__(self, batch_size: int, workers: int, metrics: Metrics) -> None:
        self._batch_size, self._workers, self._metrics = batch_size, workers, metrics
        self._lock = threading.Lock()
        self._lanes = self._short, self._long = [
            _Lane(threading.Condition(self._lock)) for _ in range(2)
        ]
        self._closed = False
        self._threads = [
            threading.Thread(target=self._work, args=(lane,), name="batcher", daemon=True)
            for lane in self._lanes * workers
        ]
        for thread in self._threads:
            thread.start()

    def decode(
        self, ticket: Ticket, engine: BatchEngine, sentences: Sequence[Sentence]
    ) -> list[list[Hypothesis]]:
        """Blocks until the sentences are decoded."""
        if not sentences:
            return []
        call = _Call(
            ticket,
            engine,
            sentences,
            sorted(range(len(sentences)), key=lambda i: -sentences[i].length),
        )
        lane = (
            self._short
            if sum(sentence.length for sentence in sentences) <= SHORT_TOKENS
            else self._long
        )
        with self._lock:
            if ticket.abandoned or self._closed:
                raise Abandoned
            # A second attempt does not queue all over again.
            lane.calls.insert(0 if ticket.has_waited else len(lane.calls), call)
            ticket.has_waited = True
            self._metrics.waiting_sentences.inc(len(sentences))
            lane.wake.notify()
        call.settled.wait()
        if call.error:
            raise call.error
        return [call.found[position] for position in range(len(sentences))]

    def abandon(self, ticket: Ticket) -> None:
        """Drops the request's sentences, apart from those in a batch that has started."""
        with self._lock:
            ticket.abandoned = True
            for call in [c for lane in self._lanes for c in lane.calls if c.ticket is ticket]:
                self._fail(call, Abandoned())

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for lane in self._lanes:
                for call in list(lane.calls):
                    self._fail(call, Abandoned())
                lane.wake.notify_all()
        for thread in self._threads:
            thread.join()

    def _work(self, lane: _Lane) -> None:
        while True:
            with self._lock:
                lane.wake.wait_for(lambda: lane.can_start() or self._closed)
                if self._closed:
                    return
                batch = self._take(lane)
                lane.running += len(batch)
                if lane.calls:
                    lane.wake.notify()
            self._run(batch)
            with self._lock:
                lane.running -= len(batch)
            # An idle worker must not keep users' text in memory.
            del batch

    def _take(self, lane: _Lane) -> list[_Place]:
        """The next sentences of the call whose turn it is, and others' of about their length."""
        leader = lane.calls[0]
        first = leader.sentences[leader.waiting[0]]
        places = [
            _Place(call, position)
            for call in lane.calls
            if call.engine == leader.engine
            for position in islice(call.waiting, self._batch_size)
        ]
        places.sort(key=lambda p: (p.call is not leader, abs(p.sentence.length - first.length)))
        del places[self._share(lane) :]
        sentences = [place.sentence for place in places]
        planned = plan_batches(sentences, self._batch_size, leader.engine.beams)
        batch = [places[i] for i in next(indices for indices in planned if 0 in indices)]
        lane.calls.rotate(-1)
        for call, position in batch:
            call.waiting.remove(position)
            if not call.waiting:
                lane.calls.remove(call)
        self._metrics.waiting_sentences.dec(len(batch))
        return batch

    def _share(self, lane: _Lane) -> int:
        """A worker that took every sentence would leave the others to run later ones singly."""
        if lane.calls[0].engine.on_gpu:
            return self._batch_size
        sentences = lane.running + sum(len(call.waiting) for call in lane.calls)
        # Leaving some of a crowd waiting gives the next batch a choice of lengths, so less padding.
        parts = self._workers * (1.5 if len(lane.calls) > 4 * self._workers else 1)
        return min(self._batch_size, math.ceil(sentences / parts))

    def _run(self, batch: list[_Place]) -> None:
        self._metrics.batch_sentences.observe(len(batch))
        try:
            found = batch[0].call.engine.decode([place.sentence for place in batch])
        except Exception as error:
            self._run_apart(batch, error)
            return
        with self._lock:
            for (call, position), hypotheses in zip(batch, found, strict=True):
                call.found[position] = hypotheses
                if len(call.found) == len(call.sentences):
                    call.settled.set()

    def _run_apart(self, batch: list[_Place], error: Exception) -> None:
        """Finds whose sentence made the batch fail, so that the others still get their answers."""
        calls = list(dict.fromkeys(place.call for place in batch))
        if len(calls) > 1:
            for call in calls:
                self._run([place for place in batch if place.call is call])
        else:
            with self._lock:
                self._fail(calls[0], error)

    def _fail(self, call: _Call, error: Exception) -> None:
        for lane in self._lanes:
            if call in lane.calls:
                lane.calls.remove(call)
        self._metrics.waiting_sentences.dec(len(call.waiting))
        self._metrics.dropped_sentences.inc(len(call.waiting))
        call.waiting.clear()
        call.error = error
        call.settled.set()


class QueuedEngine(NamedTuple):
    """An engine whose sentences wait in the batcher, and share batches with other requests'."""

    batcher: Batcher
    ticket: Ticket
    engine: BatchEngine

    def decode(
        self, sentences: Sequence[Sentence], early: Arrival | None = None
    ) -> list[list[Hypothesis]]:
        return self.batcher.decode(self.ticket, self.engine, sentences)
