"""Keeps a step function's cache in line with the beams."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from kerasnmt.search.loop import when

# Any nest of tensors. Each has one row per beam, except scalars and those inside a PerSentence.
Cache = Any


class PerSentence(NamedTuple):
    """Marks a part of the cache that a sentence's beams share, such as encoder states.

    Its tensors are [sentences, ...]. The search neither repeats nor reorders them, and only
    removes the sentences that have finished.
    """

    value: Cache


def _gather(nest: Cache, indices: tf.Tensor) -> Cache:
    def gather(leaf: tf.Tensor | None) -> tf.Tensor | None:
        return leaf if leaf is None or leaf.shape.rank == 0 else tf.gather(leaf, indices)

    return tf.nest.map_structure(gather, nest)


def _follow(cache: Cache, rows: tf.Tensor, shared: Callable[[Cache], Cache]) -> Cache:
    def visit(node: Cache) -> Cache:
        if isinstance(node, PerSentence):
            return PerSentence(shared(node.value))
        return _gather(node, rows) if tf.is_tensor(node) else None

    return keras.tree.traverse(visit, cache)


def repeat(cache: Cache, batch: tf.Tensor, beam: int) -> Cache:
    """Gives each beam a copy of its sentence's row."""
    cache = tf.nest.map_structure(lambda x: x if x is None else tf.convert_to_tensor(x), cache)
    sized = [leaf for leaf in tf.nest.flatten(cache) if leaf is not None and leaf.shape.rank]
    message = "every tensor in the cache must have one row for each initial id"
    rows = tf.stack([batch, *(tf.shape(leaf)[0] for leaf in sized)])
    with tf.control_dependencies([tf.debugging.assert_equal(rows, batch, message)]):
        return _follow(cache, tf.range(batch * beam) // beam, lambda value: value)


def reorder(cache: Cache, rows: tf.Tensor, kept: tf.Tensor, batch_shrank: tf.Tensor) -> Cache:
    """Takes the parents' `rows`, and the `kept` sentences if any have left the batch."""

    def prune(value: Cache) -> Cache:
        leaves = tf.nest.flatten(value)
        sized = {
            i: leaf for i, leaf in enumerate(leaves) if leaf is not None and leaf.shape.rank != 0
        }
        pruned = sized and when(batch_shrank, lambda: _gather(sized, kept), sized)
        return tf.nest.pack_sequence_as(value, [pruned.get(i, x) for i, x in enumerate(leaves)])

    return _follow(cache, rows, prune)
