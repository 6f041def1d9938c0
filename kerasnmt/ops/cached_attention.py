"""Attention on the compiled op. A memory is a TensorList of chunks, which are never copied."""

import tensorflow as tf

from kerasnmt.ops import library
from kerasnmt.ops.kernels import Dropout, Memory, View


class CachedAttention:
    """The attention half of `Kernels`, for inference only."""

    # Rounding the float32 cache halves its size and the time that it takes to read.
    bfloat16_chunks = False

    def remember(self, keys_values: tf.Tensor, heads: int, memory: Memory = None) -> Memory:
        if self.bfloat16_chunks:
            keys_values = tf.cast(keys_values, tf.bfloat16)
        if memory is None:
            memory = tf.raw_ops.EmptyTensorList(
                element_shape=-1, max_num_elements=-1, element_dtype=keys_values.dtype
            )
        return tf.raw_ops.TensorListPushBack(input_handle=memory, tensor=keys_values)

    def attend(
        self, query: tf.Tensor, memory: Memory, view: View, heads: int, dropout: Dropout
    ) -> tf.Tensor:
        return self._attend(query, memory, view, heads, with_weights=False)[0]

    def attention(self, query: tf.Tensor, memory: Memory, view: View, heads: int) -> tf.Tensor:
        return self._attend(query, memory, view, heads, with_weights=True)[1]

    def _attend(
        self, query: tf.Tensor, memory: Memory, view: View, heads: int, with_weights: bool
    ) -> tuple[tf.Tensor, tf.Tensor]:
        origins = tf.zeros([0, 0], tf.int32) if view.origins is None else view.origins
        bias = tf.zeros([0, 0, 0]) if view.bias is None else view.bias
        return library.load().kerasnmt_attend(
            query, memory, origins, view.visible, bias, heads, with_weights, self.bfloat16_chunks
        )
