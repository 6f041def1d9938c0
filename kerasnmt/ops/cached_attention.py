"""Attention on the compiled op. A memory is a TensorList of chunks, which are never copied."""

import tensorflow as tf

from kerasnmt.ops import library
from kerasnmt.ops.kernels import Dropout, Memory, View


class CachedAttention:
    """The attention half of `Kernels`, for inference only."""

    def remember(self, keys_values: tf.Tensor, heads: int, memory: Memory = None) -> Memory:
        if memory is None:
            memory = tf.raw_ops.EmptyTensorList(
                element_shape=-1, max_num_elements=-1, element_dtype=keys_values.dtype
            )
        return tf.raw_ops.TensorListPushBack(input_handle=memory, tensor=keys_values)

    def attend(
        self, query: tf.Tensor, memory: Memory, view: View, heads: int, dropout: Dropout
    ) -> tf.Tensor:
        return _attend(query, memory, view, heads, with_weights=False)[0]

    def attention(self, query: tf.Tensor, memory: Memory, view: View, heads: int) -> tf.Tensor:
        return _attend(query, memory, view, heads, with_weights=True)[1]


def _attend(
    query: tf.Tensor, memory: Memory, view: View, heads: int, with_weights: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    origins = tf.zeros([0, 0], tf.int32) if view.origins is None else view.origins
    bias = tf.zeros([0, 0, 0]) if view.bias is None else view.bias
    op = library.load().kerasnmt_attend
    return op(query, memory, origins, view.visible, bias, heads=heads, with_weights=with_weights)
