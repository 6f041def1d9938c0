"""The network's arithmetic in standard TensorFlow ops: differentiable, and served anywhere."""

from collections.abc import Iterable

import keras
import tensorflow as tf

from kerasnmt.ops.kernels import ACTIVATIONS, DenseWeights, Dropout, Memory, View


class StandardKernels:
    def __init__(self, dtype: str = "float32") -> None:
        self._dtype = dtype
        self._prepared: dict[int, tf.Tensor] = {}

    def prepare(self, weights: Iterable[DenseWeights]) -> None:
        for kernel, _, _ in weights:
            self._prepared[id(kernel)] = self._read(kernel)

    def _read(self, variable: keras.Variable) -> tf.Tensor:
        if id(variable) in self._prepared:
            return self._prepared[id(variable)]
        return tf.cast(tf.convert_to_tensor(variable), self._dtype)

    def lookup(self, table: keras.Variable, ids: tf.Tensor) -> tf.Tensor:
        # Gathering from the variable itself would make TensorFlow copy it at every later read.
        return tf.cast(tf.gather(tf.convert_to_tensor(table), ids), self._dtype)

    def dense(
        self,
        x: tf.Tensor,
        weights: DenseWeights,
        activation: str | None = None,
        residual: tf.Tensor | None = None,
    ) -> tf.Tensor:
        rows = tf.reshape(x, [-1, x.shape[-1]])
        y = tf.matmul(rows, self._read(weights.kernel), transpose_b=weights.transposed)
        if weights.bias is not None:
            y = tf.nn.bias_add(y, self._read(weights.bias))
        if activation:
            y = ACTIVATIONS[activation](y)
        shape = tf.shape(x)
        y = tf.reshape(y, [shape[0], shape[1], y.shape[-1]])
        return y if residual is None else y + residual

    def normalize(
        self, x: tf.Tensor, scale: keras.Variable, offset: keras.Variable | None, epsilon: float
    ) -> tf.Tensor:
        x = tf.cast(x, scale.dtype)
        if offset is not None:
            x -= tf.reduce_mean(x, axis=-1, keepdims=True)
        x = x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), axis=-1, keepdims=True) + epsilon)
        x *= tf.convert_to_tensor(scale)
        return tf.cast(x if offset is None else x + tf.convert_to_tensor(offset), self._dtype)

    def remember(self, keys_values: tf.Tensor, heads: int, memory: Memory = None) -> Memory:
        """The memory is keys and values, each [sentences, heads, places, head size]."""
        chunk = tuple(tf.split(_split_heads(keys_values, 2 * heads), 2, axis=1))
        if memory is None:
            return chunk
        return tuple(tf.concat(pair, axis=2) for pair in zip(memory, chunk, strict=True))

    def attend(
        self, query: tf.Tensor, memory: Memory, view: View, heads: int, dropout: Dropout
    ) -> tf.Tensor:
        keys, values = memory
        width = query.shape[-1]
        queries = _split_heads(query * (width // heads) ** -0.5, heads)
        scores = tf.cast(tf.matmul(queries, keys, transpose_b=True), tf.float32)
        weights = tf.cast(tf.nn.softmax(scores + view.offsets), self._dtype)
        context = tf.transpose(tf.matmul(dropout(weights), values), [0, 2, 1, 3])
        shape = tf.shape(query)
        context = tf.reshape(context, [shape[0], shape[1], width])
        return context * tf.cast(view.sees_any, self._dtype)


def _split_heads(x: tf.Tensor, heads: int) -> tf.Tensor:
    shape = tf.shape(x)
    return tf.transpose(
        tf.reshape(x, [shape[0], shape[1], heads, x.shape[-1] // heads]), [0, 2, 1, 3]
    )
