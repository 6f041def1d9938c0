"""Token embeddings and the output layer, which by default are one matrix."""

from typing import Any

import keras
import tensorflow as tf

from kerasnmt.layers.config import TransformerConfig
from kerasnmt.layers.matrix import Matrix
from kerasnmt.layers.weighted import NetworkLayer
from kerasnmt.ops.kernels import DenseWeights, Kernels


class Embedding(NetworkLayer):
    """`for_source` makes the table of a separate source vocabulary, which has no output layer."""

    def __init__(self, config: TransformerConfig, for_source: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config
        size = (for_source and config.source_vocab_size) or config.vocab_size
        self.table_matrix = self._new_matrix("table", size)
        tied = config.share_weights or for_source
        self.softmax_matrix = None if tied else self._new_matrix("softmax", size)
        self.table = self.table_matrix.kernel
        self.softmax = None if self.softmax_matrix is None else self.softmax_matrix.kernel
        biased = config.output_bias and not for_source
        self.bias = self.new_weight("bias", (size,), "zeros") if biased else None

    def _new_matrix(self, name: str, size: int) -> Matrix:
        shape = size, self.config.hidden_size
        initializer = keras.initializers.RandomNormal(stddev=shape[1] ** -0.5)
        return Matrix(self, name, self.config, shape, initializer, transposed=True, sensitive=True)

    def call(self, ids: tf.Tensor, *, kernels: Kernels) -> tf.Tensor:
        x = kernels.lookup(self.table_matrix.dense_weights(None), ids)
        if self.config.zero_padding:
            x *= tf.cast(tf.expand_dims(ids, -1) != self.config.padding_value, x.dtype)
        return x * self.config.hidden_size**0.5 if self.config.scale_embeddings else x

    def dense_weights(self, outputs: tf.Tensor | None = None) -> DenseWeights:
        return (self.softmax_matrix or self.table_matrix).dense_weights(self.bias, outputs)

    def logits(self, hidden: tf.Tensor, kernels: Kernels) -> tf.Tensor:
        return self.capped(tf.cast(kernels.dense(hidden, self.dense_weights()), tf.float32))

    def capped(self, logits: tf.Tensor) -> tf.Tensor:
        cap = self.config.logit_cap
        return logits if cap is None else cap * tf.tanh(logits / cap)
