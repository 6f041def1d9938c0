"""Attention in standard ops.

A matrix product cannot follow an ancestor table. So each step gives each row a copy of its parent's
keys and values, and the row then attends to its own history alone.
"""

from typing import NamedTuple

import tensorflow as tf

from kerasnmt.ops.kernels import Attended, AttentionMetadata, DropoutFn, Heads


class KeysValues(NamedTuple):
    keys: tf.Tensor
    values: tf.Tensor


class StandardCache(NamedTuple):
    # A source or a prompt, which a sentence's beams share: [sentences, key heads, time, size].
    shared: KeysValues | None
    # The keys and values of the steps so far, each [rows, key heads, steps, size], wrapped in
    # a scalar, which the search leaves alone, because `cache_step` reorders them.
    generated: tf.Tensor | None = None


def attend_sequences(
    query: tf.Tensor,
    cache: KeysValues,
    metadata: AttentionMetadata,
    heads: Heads,
    dropout: DropoutFn | None,
) -> Attended:
    def regroup(x: tf.Tensor, count: int) -> tf.Tensor:
        """Merges the heads that share a key head into one with more queries, or splits them."""
        if heads.key == heads.query:
            return x
        rows, present, queries, size = tf.unstack(tf.shape(x))
        return tf.reshape(x, [rows, count, present * queries // count, size])

    queries = regroup(split_heads(query, heads.size), heads.key)
    scores = regroup(tf.matmul(queries, cache.keys, transpose_b=True), heads.query)
    weights = tf.nn.softmax(tf.cast(scores, tf.float32) + metadata.additive_mask)
    shares = tf.cast(weights, query.dtype)
    context = tf.matmul(regroup(dropout(shares) if dropout else shares, heads.key), cache.values)
    return Attended(tf.transpose(regroup(context, heads.query), [0, 2, 1, 3]), weights)


class _QueryLayout(NamedTuple):
    """Reshapes so that one matrix product serves all beams and heads that share keys."""

    heads: Heads
    rows: tf.Tensor
    sentences: tf.Tensor | None  # None where each row has keys of its own

    def of_cache(self, x: tf.Tensor, size: int | tf.Tensor) -> tf.Tensor:
        """[rows, heads * size] -> [the cache's rows, key heads, queries, size]."""
        keys, group = self.heads.key, self.heads.query // self.heads.key
        if self.sentences is None:
            return tf.reshape(x, [self.rows, keys, group, size])
        beams = self.rows // self.sentences
        x = tf.transpose(tf.reshape(x, [self.sentences, beams, keys, group * size]), [0, 2, 1, 3])
        return tf.reshape(x, [self.sentences, keys, beams * group, size])

    def of_rows(self, x: tf.Tensor, size: int | tf.Tensor) -> tf.Tensor:
        """The reverse, to [rows, heads, 1, size]."""
        keys, group = self.heads.key, self.heads.query // self.heads.key
        if self.sentences is not None:
            x = tf.reshape(x, [self.sentences, keys, self.rows // self.sentences, group * size])
            x = tf.transpose(x, [0, 2, 1, 3])
        return tf.reshape(x, [self.rows, self.heads.query, 1, size])


def attend_step(
    query: tf.Tensor,
    shared: KeysValues | None,
    generated: KeysValues | None,
    metadata: AttentionMetadata,
    heads: Heads,
) -> Attended:
    rows = sizes_of(query)[0]
    parts, lengths = [], []
    for part in filter(None, (shared, generated)):
        sentences, _, length, _ = sizes_of(part.keys)
        parts.append((part, _QueryLayout(heads, rows, sentences if part is shared else None)))
        lengths.append(length)
    scores = []
    for (part, layout), length in zip(parts, lengths, strict=True):
        products = tf.matmul(layout.of_cache(query, heads.size), part.keys, transpose_b=True)
        scores.append(layout.of_rows(products, length))
    weights = tf.nn.softmax(tf.cast(tf.concat(scores, 3), tf.float32) + metadata.additive_mask)

    shares = tf.cast(weights, query.dtype)
    split = tf.split(shares, lengths, axis=3) if len(parts) > 1 else [shares]
    contexts = [
        layout.of_rows(layout.of_cache(own, length) @ part.values, heads.size)
        for (part, layout), length, own in zip(parts, lengths, split, strict=True)
    ]
    return Attended(tf.add_n(contexts), weights)


def split_heads(x: tf.Tensor, size: int) -> tf.Tensor:
    """[rows, time, heads * size] -> [rows, heads, time, size]."""
    return tf.transpose(tf.reshape(x, [*rows_and_time(x), x.shape[-1] // size, size]), [0, 2, 1, 3])


def sizes_of(x: tf.Tensor) -> list[int | tf.Tensor]:
    """Its shape in two ops. Each `tf.shape(x)[axis]` takes five, and a graph has hundreds."""
    found = tf.unstack(tf.shape(x), x.shape.rank)
    return [own if known is None else known for known, own in zip(x.shape, found, strict=True)]


def rows_and_time(x: tf.Tensor) -> list[int | tf.Tensor]:
    """The first two sizes, for a reshape. In a decoding step they take no op at all."""
    return [x.shape[0] or -1, x.shape[1]] if x.shape[1] else sizes_of(x)[:2]
