"""The heavy half of a beam step: log-softmax, bans and each sentence's k best extensions."""

import math
from typing import NamedTuple

import tensorflow as tf

from kerasnmt.ops import library


class Extensions(NamedTuple):
    """What can be added to the live beams. A row is sentence * beam + place in the beam."""

    logits: tf.Tensor  # float32 [rows, vocab]
    beam_log_probs: tf.Tensor  # float32 [sentences, beam]
    banned: tf.Tensor  # int64 [1 or rows, n], padded with -1; bans do not renormalise the others
    bias: tf.Tensor | None = None  # float32 [vocab], added after normalising
    normalize: bool = True  # False when `logits` are log-probabilities already


class Candidates(NamedTuple):
    """Best first. An impossible one has log-probability -inf, token 0 and the first row."""

    log_probs: tf.Tensor  # float32 [sentences, k], of the whole hypothesis
    tokens: tf.Tensor  # int64 [sentences, k]
    rows: tf.Tensor  # int64 [sentences, k], the row that each extends
    normalizers: tf.Tensor  # float32 [rows]; logit - normalizer is a token's log-probability


def compiled(extensions: Extensions, k: int) -> Candidates:
    logits, beam_log_probs, banned, bias, normalize = extensions
    bias = tf.zeros([0]) if bias is None else bias
    op = library.load().kerasnmt_top_candidates
    return Candidates(*op(logits, beam_log_probs, bias, banned, k=k, normalize=normalize))


def standard(extensions: Extensions, k: int) -> Candidates:
    logits, beam_log_probs = extensions.logits, extensions.beam_log_probs
    sentences, beam = tf.shape(beam_log_probs)[0], tf.shape(beam_log_probs)[1]
    rows = sentences * beam
    normalizers = _normalizers(logits, extensions.normalize)
    best, tokens = _best_tokens(extensions, k)
    shift = tf.where(normalizers > -math.inf, normalizers, 0.0)
    log_probs = tf.reshape(beam_log_probs, [rows, 1]) + (best - shift[:, None])

    valid = tf.reduce_all(log_probs < math.inf) & tf.reduce_all(normalizers < math.inf)
    with tf.control_dependencies([tf.Assert(valid, ["the logits contain NaN or +inf"])]):
        width = tf.shape(tokens)[1]
        log_probs, places = tf.math.top_k(tf.reshape(log_probs, [sentences, beam * width]), k)
    possible = tf.cast(log_probs > -math.inf, tf.int32)
    places = places * possible + tf.range(sentences)[:, None] * (beam * width)
    tokens = tf.gather(tf.reshape(tokens, [-1]), places) * tf.cast(possible, tf.int64)
    return Candidates(log_probs, tokens, tf.cast(places // width, tf.int64), normalizers)


def _normalizers(logits: tf.Tensor, normalize: bool) -> tf.Tensor:
    """NaN or +inf for a row that holds either."""
    if normalize:
        return tf.reduce_logsumexp(logits, axis=1)
    return tf.where(tf.reduce_all(logits < math.inf, axis=1), 0.0, math.nan)


def _best_tokens(extensions: Extensions, k: int) -> tuple[tf.Tensor, tf.Tensor]:
    """At least k tokens a row. Taking spares and masking those saves a copy of the logits."""
    logits, banned = extensions.logits, extensions.banned
    if extensions.bias is not None:
        logits += extensions.bias
    wanted = k + tf.shape(banned)[1]
    best, tokens = tf.math.top_k(logits, tf.minimum(wanted, tf.shape(logits)[1]))
    tokens = tf.cast(tokens, tf.int64)
    best = tf.where(tf.reduce_any(tokens[:, :, None] == banned[:, None, :], 2), -math.inf, best)
    padding = [[0, 0], [0, wanted - tf.shape(best)[1]]]
    return tf.pad(best, padding, constant_values=-math.inf), tf.pad(tokens, padding)
