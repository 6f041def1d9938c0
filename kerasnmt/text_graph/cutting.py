"""Cuts strings into parts and joins them again, in a few ops: ragged ones take long to trace."""

from typing import NamedTuple

import tensorflow as tf

from kerasnmt.ops.rows import row_ids

# No valid UTF-8 holds this byte, so it can mark a position in any screened text.
CUT = b"\xff"


class Parts(NamedTuple):
    """Every text has at least one part."""

    values: tf.Tensor  # string [parts]
    rows: tf.Tensor  # int64 [parts]: each one's text
    positions: tf.Tensor  # int64 [parts], within its text
    batch: tf.Tensor  # int64 []

    @property
    def matched(self) -> tf.Tensor:
        """bool [parts], for those of `around`."""
        return self.positions % 2 == 1

    def joined(self, values: tf.Tensor) -> tf.Tensor:
        """string [batch], from new values for the parts."""
        return tf.strings.unsorted_segment_join(values, self.rows, self.batch)

    def count(self, chosen: tf.Tensor) -> tf.Tensor:
        """int64 [batch], from bool [parts]."""
        return tf.math.unsorted_segment_sum(tf.cast(chosen, tf.int64), self.rows, self.batch)


def at(texts: tf.Tensor, separator: str | bytes | tf.Tensor) -> Parts:
    indices, values, _ = tf.raw_ops.StringSplitV2(input=texts, sep=separator)
    rows, positions = tf.unstack(indices, 2, axis=1)
    return Parts(values, rows, positions, tf.size(texts, tf.int64))


def around(texts: tf.Tensor, pattern: str | tf.Tensor) -> Parts:
    """Text, a match, text, and so on. The first and the last are text, though perhaps empty."""
    return at(marked(texts, pattern), CUT)


def marked(texts: tf.Tensor, pattern: str | tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(texts, pattern, CUT + rb"\0" + CUT)


def select(values: tf.Tensor, chosen: tf.Tensor) -> tf.Tensor:
    """`tf.boolean_mask` on the first axis."""
    return tf.gather_nd(values, tf.where(chosen))


def ragged(values: tf.Tensor, lengths: tf.Tensor) -> tf.RaggedTensor:
    return tf.RaggedTensor.from_row_lengths(values, lengths, validate=False)


def positions_in_row(rows: tf.RaggedTensor) -> tf.Tensor:
    """int64 [all values]: each value's index within its row."""
    owners = row_ids(rows)
    return tf.range(tf.size(owners, tf.int64)) - tf.gather(rows.row_splits, owners)


def unpadded(strings: tf.Tensor) -> tf.RaggedTensor:
    """Each row of [rows, n] without its empty strings."""
    filled = strings != ""
    return ragged(select(strings, filled), tf.math.count_nonzero(filled, axis=1))
