"""Runs any number of sentences in batches of similar length, and restores their order."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import tensorflow as tf

from kerasnmt.engine.interface import Arrival, BatchEngine, Sentence
from kerasnmt.results.hypothesis import Hypothesis
from kerasnmt.runtime.threads import usable_cores

# `batch_size` counts sentences of this length and beam. Batches of more are smaller in proportion.
USUAL_TOKENS, _USUAL_BEAM = 32, 4


def tokens_in_batch(batch_size: int, beams: int) -> int:
    return min(batch_size * USUAL_TOKENS * _USUAL_BEAM // max(beams, _USUAL_BEAM), 2**30)


def plan_batches(sentences: Sequence[Sentence], batch_size: int, beams: int) -> list[list[int]]:
    """Indices, longest first, so that the batches left at the end are the quick ones."""
    order = sorted(range(len(sentences)), key=lambda index: -sentences[index].length)
    room, batches, start = tokens_in_batch(batch_size, beams), [], 0
    while start < len(order):
        size = max(room // max(sentences[order[start]].length, USUAL_TOKENS), 1)
        batches.append(order[start : start + size])
        start += size
    return batches


@dataclasses.dataclass(frozen=True)
class SideBySide:
    """An engine that runs one batch on each core, which loses nothing to synchronisation."""

    engine: BatchEngine
    batch_size: int
    after_batch: Callable[[list[Sentence]], object] = lambda batch: None

    def decode(
        self, sentences: Sequence[Sentence], early: Arrival | None = None
    ) -> list[list[Hypothesis]]:
        planned = plan_batches(sentences, self.batch_size, self.engine.beams)
        batches = [[sentences[index] for index in indices] for indices in planned]
        found: dict[Sentence, list[Hypothesis]] = {}
        with parallel_map(len(batches), self.engine.on_gpu) as mapped:
            for batch, results in zip(batches, mapped(self.engine.decode, batches), strict=True):
                found.update(zip(batch, results, strict=True))
                self.after_batch(batch)
                if early and batch is not batches[-1]:
                    for sentence in batch:
                        early(sentence, found[sentence])
        return [found[sentence] for sentence in sentences]


@contextlib.contextmanager
def parallel_map(tasks: int, on_gpu: bool) -> Iterator[Callable[..., Iterator[Any]]]:
    """Yields a `map` with a thread for each core. A GPU takes one task at a time."""
    if tasks < 2 or on_gpu or cores() == 1:
        yield map
        return
    pool = ThreadPoolExecutor(cores())
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


def cores() -> int:
    return tf.config.threading.get_intra_op_parallelism_threads() or usable_cores()
