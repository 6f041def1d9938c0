"""The record of every candidate, from which hypotheses are read back once the search is over."""

from typing import NamedTuple

import tensorflow as tf


class Trail(NamedTuple):
    """Candidates are nodes, numbered in order of appearance. Node 0 is the root, its own parent."""

    tokens: tf.TensorArray  # int64 [candidates] for each step
    parents: tf.TensorArray  # int64 [candidates] for each step
    size: tf.Tensor  # int32 [], the number of nodes

    @classmethod
    def start(cls) -> "Trail":
        def rooted() -> tf.TensorArray:
            array = tf.TensorArray(
                tf.int64, size=0, dynamic_size=True, infer_shape=False, element_shape=[None]
            )
            return array.write(0, tf.zeros([1], tf.int64))

        return cls(rooted(), rooted(), tf.constant(1))

    def extend(self, step: tf.Tensor, tokens: tf.Tensor, parents: tf.Tensor) -> "Trail":
        return Trail(
            self.tokens.write(step + 1, tokens),
            self.parents.write(step + 1, parents),
            self.size + tf.size(tokens),
        )

    def read(self, last_nodes: tf.Tensor, padding: int) -> tuple[tf.Tensor, tf.Tensor]:
        """The ids, int32 [batch, n, time], and lengths of the paths that end in `last_nodes`."""
        paths = _paths(self.parents.concat(), tf.reshape(last_nodes, [-1]))
        shape = tf.shape(last_nodes)
        paths = tf.reshape(paths, [shape[0], last_nodes.shape[1], tf.shape(paths)[1]])
        ids = tf.cast(tf.gather(self.tokens.concat(), paths), tf.int32)
        return tf.where(paths > 0, ids, padding), tf.math.count_nonzero(paths, 2, dtype=tf.int32)


def _paths(parents: tf.Tensor, last_nodes: tf.Tensor) -> tf.Tensor:
    """int64 [paths, time]: the nodes from first to last, then zeros."""

    def double(backwards: tf.Tensor, jumps: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # `jumps` leads as many steps back as `backwards` is wide, so each round doubles both.
        return tf.concat([backwards, tf.gather(jumps, backwards)], 1), tf.gather(jumps, jumps)

    backwards, _ = tf.while_loop(
        lambda backwards, _: tf.reduce_any(backwards[:, -1] > 0),
        double,
        (last_nodes[:, None], parents),
        shape_invariants=(tf.TensorShape([None, None]), tf.TensorShape([None])),
    )
    lengths = tf.math.count_nonzero(backwards, 1, dtype=tf.int32)
    longest = tf.maximum(tf.reduce_max(lengths), 0)
    return tf.reverse_sequence(backwards, lengths, seq_axis=1)[:, :longest]
