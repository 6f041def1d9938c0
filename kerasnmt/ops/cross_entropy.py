"""Cross-entropy in standard ops, with no one-hot tensor."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf


class TokenLosses(NamedTuple):
    """float32, in the shape of the targets."""

    smoothed: tf.Tensor
    plain: tf.Tensor  # for reports: it has no gradient


def target_log_probs(logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    """For logits [..., vocab] and targets [...]. It can be exported, as `token_losses` cannot."""
    rows, indices = _flatten(logits, targets)
    return tf.reshape(tf.gather_nd(tf.nn.log_softmax(rows), indices), tf.shape(targets))


def token_losses(logits: tf.Tensor, targets: tf.Tensor, smoothing: float = 0.0) -> TokenLosses:
    flat_logits, indices = _flatten(logits, targets)

    @tf.custom_gradient
    def losses(rows: tf.Tensor) -> tuple[tuple[tf.Tensor, tf.Tensor], Callable[..., tf.Tensor]]:
        log_probs = tf.nn.log_softmax(rows)
        smoothed = plain = -tf.gather_nd(log_probs, indices)
        if smoothing:
            smoothed = (1 - smoothing) * plain - smoothing * tf.reduce_mean(log_probs, axis=1)

        # Automatic differentiation would make twice as many passes over the logits.
        def gradient(upstream: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
            uniform = smoothing / tf.cast(tf.shape(rows)[1], tf.float32)
            spread = (tf.exp(log_probs) - uniform) * upstream[:, None]
            return tf.tensor_scatter_nd_sub(spread, indices, (1 - smoothing) * upstream)

        return (smoothed, tf.identity(plain)), gradient

    smoothed, plain = (tf.reshape(each, tf.shape(targets)) for each in losses(flat_logits))
    return TokenLosses(smoothed, tf.stop_gradient(plain))


def disagreement(logits: tf.Tensor, other: tf.Tensor) -> tf.Tensor:
    """[batch, time]: KL(p || q) + KL(q || p), for logits [batch, time, vocab]."""
    logits, other = tf.cast(logits, tf.float32), tf.cast(other, tf.float32)
    # p - q adds up to 0, so the logits serve for the log-probabilities.
    return tf.reduce_sum((tf.nn.softmax(logits) - tf.nn.softmax(other)) * (logits - other), axis=2)


def _flatten(logits: tf.Tensor, targets: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """float32 [tokens, vocab], and the indices of the targets in that."""
    ids = tf.reshape(tf.cast(targets, tf.int32), [-1])
    rows = tf.reshape(tf.cast(logits, tf.float32), [tf.size(ids), tf.shape(logits)[-1]])
    return rows, tf.stack([tf.range(tf.size(ids)), ids], axis=1)
