"""Lets a step function compute logits for only some ids."""

import math
from typing import Any

import tensorflow as tf


class OutputIds:
    """The ids that each sentence may generate. The step function returns logits for `ids` alone.

    Each sentence's softmax covers its own ids, so its neighbours in the batch do not matter.

    Args:
        allowed: [batch, n], in any order, repeats allowed, padded with -1.
        vocab_size: The number of ids in the whole vocabulary.

    Attributes:
        ids: int32 [columns], rising: every id that some sentence may generate.
    """

    def __init__(self, allowed: Any, vocab_size: int) -> None:
        # Only a few ops here see the whole vocabulary, since that can cost more than a search.
        allowed = tf.cast(allowed, tf.int64)
        tokens = tf.maximum(allowed, 0)
        # Id 0 always has a column, so that there is one even when nothing is allowed.
        listed = tf.pad(tf.reshape(tokens, [1, -1]), [[0, 0], [1, 0]])
        ids = tf.where(tf.squeeze(_among(listed, tf.constant(vocab_size, tf.int64)), 0))
        self._tokens, width = tf.squeeze(ids, 1), tf.size(ids, tf.int64)
        self.ids, self.vocab_size = tf.cast(self._tokens, tf.int32), vocab_size
        # The last entry is for whatever is no id.
        none = tf.fill([vocab_size + 1], tf.constant(-1, tf.int64))
        self._columns = tf.tensor_scatter_nd_update(none, ids, tf.range(width))
        self._own = _among(tf.where(allowed < 0, width, self.listed_columns(tokens)), width)
        self._offsets = tf.where(self._own > 0, 0.0, -math.inf)[:, None]

    def own_columns(self) -> tf.RaggedTensor:
        """int32: the columns of each sentence's ids, rising."""
        splits = tf.pad(tf.cumsum(tf.reduce_sum(self._own, 1)), [[1, 0]])
        columns = tf.cast(tf.where(self._own)[:, 1], tf.int32)
        return tf.RaggedTensor.from_row_splits(columns, splits, validate=False)

    def columns(self, tokens: tf.Tensor) -> tf.Tensor:
        """Each token's column of the logits, or -1."""
        size = self.vocab_size
        return self.listed_columns(tf.clip_by_value(tokens, -1, size) % (size + 1))

    def listed_columns(self, tokens: tf.Tensor) -> tf.Tensor:
        """The same in one op, for tokens that are among `ids`."""
        return tf.gather(self._columns, tokens)

    def tokens(self, columns: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._tokens, columns)

    def restrict(self, logits: tf.Tensor, batch_indices: tf.Tensor) -> tf.Tensor:
        """Makes the columns that belong only to other sentences impossible."""
        by_sentence = tf.reshape(logits, [tf.size(batch_indices), -1, tf.size(self.ids)])
        by_sentence += tf.gather(self._offsets, batch_indices)
        return tf.reshape(by_sentence, tf.shape(logits))


def _among(rows: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """int32 [rows, size]: 1 for each number below `size` that the row holds."""
    no_weights = tf.zeros([0], tf.int32)
    return tf.raw_ops.DenseBincount(input=rows, size=size, weights=no_weights, binary_output=True)
