"""Batches by token count, in an order that depends only on the seed and the step.

The corpus is dealt, block by block, into pools that fit in memory, so each pool samples all of
it. A pool is sorted by length and cut into batches. Each epoch breaks the ties anew and shuffles
the pools and their batches, but the cuts stay: every epoch has the same number of steps, and a
resumed run finds its place by arithmetic.
"""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from kerasnmt.checks import check_integer
from kerasnmt.training.corpus import Corpus

_POOL_BLOCKS = 1024


class TokenBatches:
    """Batches of at most `batch_tokens` ids a side, padding included, or else of one example."""

    def __init__(self, corpus: Corpus, batch_tokens: int, seed: int = 1) -> None:
        check_integer("batch_tokens", batch_tokens, 1)
        self._corpus, self._seed = corpus, seed
        count = -(-corpus.blocks // _POOL_BLOCKS)
        self._pools = [range(first, corpus.blocks, count) for first in range(count)]
        self._cuts = [_cut(corpus.read_lengths(pool), batch_tokens) for pool in self._pools]
        self.steps_per_epoch = sum(len(cuts) - 1 for cuts in self._cuts)

    def dataset(self, first_step: int = 0) -> tf.data.Dataset:
        """An endless dataset for `fit`. Under a strategy, each batch is split over the replicas."""
        ids = tf.TensorSpec([None, None], tf.int32)
        options = tf.data.Options()
        options.experimental_distribute.auto_shard_policy = (
            tf.data.experimental.AutoShardPolicy.DATA
        )
        dataset = tf.data.Dataset.from_generator(
            lambda: self.arrays(first_step),
            output_signature=((ids, ids) if self._corpus.sides == 2 else ids, ids),
        )
        return dataset.with_options(options).prefetch(2)

    def arrays(self, first_step: int = 0) -> Iterator[tuple[Any, np.ndarray]]:
        """The same batches in NumPy: ((source, target), target), or (ids, ids)."""
        first_epoch, skipped = divmod(first_step, self.steps_per_epoch)
        for epoch in itertools.count(first_epoch):
            for pool in np.random.default_rng([self._seed, epoch]).permutation(len(self._pools)):
                steps = len(self._cuts[pool]) - 1
                if skipped < steps:
                    yield from self._pool_batches(pool, epoch, skipped)
                skipped = max(skipped - steps, 0)

    def _pool_batches(self, pool: int, epoch: int, first: int) -> Iterator[tuple[Any, np.ndarray]]:
        generator = np.random.default_rng([self._seed, epoch, pool + 1])
        examples, cuts = self._corpus.read(self._pools[pool]), self._cuts[pool]
        order = _by_length(examples.lengths, generator.random(len(examples.lengths)))
        starts = examples.starts()
        for batch in generator.permutation(len(cuts) - 1)[first:]:
            rows = order[cuts[batch] : cuts[batch + 1]]
            sides = examples.padded(rows, starts, self._corpus.padding_id)
            yield (tuple(sides) if len(sides) == 2 else sides[0]), sides[-1]


def _by_length(lengths: np.ndarray, ties: np.ndarray) -> np.ndarray:
    source, target = lengths[:, 0], lengths[:, -1]
    # Sources rise and fall in turn, so a batch that spans two target lengths pads little.
    return np.lexsort((ties, np.where(target % 2, source, -source), target))


def _cut(lengths: np.ndarray, batch_tokens: int) -> np.ndarray:
    """Where batches begin in the sorted pool, and its end."""
    widths = lengths[_by_length(lengths, np.zeros(len(lengths)))].max(axis=1)
    cuts, widest = [0], 0
    for index, width in enumerate(widths.tolist()):
        widest = max(widest, width)
        if index > cuts[-1] and (index - cuts[-1] + 1) * widest > batch_tokens:
            cuts.append(index)
            widest = width
    return np.array([*cuts, len(widths)])
