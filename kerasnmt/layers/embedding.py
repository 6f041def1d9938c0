"""Token embeddings and the output layer, which by default are one matrix."""

from typing import Any

import keras
import tensorflow as tf

from kerasnmt.layers.config import TransformerConfig
from kerasnmt.layers.weighted import NetworkLayer
from kerasnmt.ops.kernels import DenseWeights, Kernels


class Embedding(NetworkLayer):
    def __init__(self, config: TransformerConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config
        self.table = self._new_matrix("table")
        self.softmax = None if config.share_weights else self._new_matrix("softmax")
        self.bias = (
            self.new_weight("bias", (config.vocab_size,), "zeros") if config.output_bias else None
        )

    def _new_matrix(self, name: str) -> keras.Variable:
        initializer = keras.initializers.RandomNormal(stddev=self.config.hidden_size**-0.5)
        return self.new_weight(name, (self.config.vocab_size, self.config.hidden_size), initializer)

    def call(self, ids: tf.Tensor, *, kernels: Kernels) -> tf.Tensor:
        x = kernels.lookup(self.table, ids)
        if self.config.zero_padding:
            x *= tf.cast(ids[..., None] != self.config.padding_value, x.dtype)
        return x * self.config.hidden_size**0.5 if self.config.scale_embeddings else x

    def dense_weights(self, outputs: tf.Tensor | None = None) -> DenseWeights:
        kernel = self.table if self.softmax is None else self.softmax
        return DenseWeights(kernel, self.bias, transposed=True, outputs=outputs)

    def logits(self, hidden: tf.Tensor, kernels: Kernels) -> tf.Tensor:
        return tf.cast(kernels.dense(hidden, self.dense_weights()), tf.float32)
