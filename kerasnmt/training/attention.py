"""A picture of where the last decoder layer looks."""

import numpy as np
import tensorflow as tf

from kerasnmt.ops.kernels import Dropout, Memory, View
from kerasnmt.ops.standard_kernels import StandardKernels
from kerasnmt.training.corpus import Example
from kerasnmt.translation.pictures import heat_map
from kerasnmt.translator import Translator

_MOST_TOKENS = 60


class _Recorder(StandardKernels):
    last_weights: tf.Tensor | None = None

    def attend(
        self, query: tf.Tensor, memory: Memory, view: View, heads: int, dropout: Dropout
    ) -> tf.Tensor:
        return super().attend(query, memory, view, heads, self._record)

    def _record(self, weights: tf.Tensor) -> tf.Tensor:
        self.last_weights = weights
        return weights


def attention_weights(translator: Translator, ids: list[np.ndarray]) -> np.ndarray | None:
    """[target, source], the mean over heads; None for a model that has no such attention."""
    recorder = _Recorder()
    batch = tuple(tf.constant(side[None]) for side in ids)
    translator.model.token_log_probs(batch if len(batch) == 2 else batch[0], recorder)
    return None if recorder.last_weights is None else np.mean(recorder.last_weights[0], axis=0)


def attention_picture(translator: Translator, example: Example) -> np.ndarray | None:
    """uint8 [height, width, 3], with a row for each target piece as it is predicted."""
    tokenizer = translator.tokenizer
    sides = [*map(tokenizer.tokenize, zip(example[:-1])), tokenizer.tokenize_target(example[-1:])]
    ids = [np.append(side.values[:_MOST_TOKENS], np.int32(tokenizer.eos_id)) for side in sides]
    if (weights := attention_weights(translator, ids)) is None:
        return None
    pieces = tokenizer.pieces
    across, down = ([pieces[index] for index in side] for side in (ids[0], ids[-1]))
    if len(ids) == 1:
        across = ["<start>", *down[:-1]]
    return np.asarray(heat_map(weights, across, down))
