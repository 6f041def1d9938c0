"""The network's arithmetic in standard TensorFlow ops: differentiable, and served anywhere."""

from collections.abc import Iterable

import keras
import tensorflow as tf

from kerasnmt.ops.kernels import (
    ACTIVATIONS,
    Attended,
    AttentionMetadata,
    DenseWeights,
    DropoutFn,
    Heads,
    KVCache,
    LayerStep,
    LayerWeights,
    Sifting,
)
from kerasnmt.ops.standard_attention import (
    KeysValues,
    StandardCache,
    attend_sequences,
    attend_step,
    rows_and_time,
    split_heads,
)


class StandardKernels:
    def __init__(self, dtype: str = "float32") -> None:
        self._activation_dtype = dtype
        self._prepared: dict[tuple[int, int], tuple[tf.Tensor, tf.Tensor | None]] = {}

    def prepare(
        self, weights: Iterable[DenseWeights], others: Iterable[keras.Variable] = ()
    ) -> None:
        self._prepared.update({each.identity: self._read(each) for each in weights})

    def fuse(self, layer: LayerWeights) -> LayerStep | None:
        return None

    def _read(self, weights: DenseWeights) -> tuple[tf.Tensor, tf.Tensor | None]:
        def read(variable: keras.Variable, axis: int) -> tf.Tensor:
            values = tf.convert_to_tensor(variable)
            if weights.outputs is not None:
                values = tf.gather(values, weights.outputs, axis=axis)
            return tf.cast(values, self._activation_dtype)

        if weights.rounded is None:
            kernel = read(weights.kernel, 0 if weights.transposed else 1)
        else:
            kernel = tf.cast(weights.rounded.values(weights.outputs), self._activation_dtype)
            kernel = kernel[: weights.width] if weights.outputs is None else kernel
        return kernel, None if weights.bias is None else read(weights.bias, 0)

    def lookup(self, table: DenseWeights, ids: tf.Tensor) -> tf.Tensor:
        if table.rounded is not None:
            return tf.cast(table.rounded.values(table.checked(ids)), self._activation_dtype)
        # Gathering from the variable itself would make TensorFlow copy it at every later read.
        return tf.cast(tf.gather(tf.convert_to_tensor(table.kernel), ids), self._activation_dtype)

    def dense(
        self,
        x: tf.Tensor,
        weights: DenseWeights,
        activation: str | None = None,
        residual: tf.Tensor | None = None,
    ) -> tf.Tensor:
        rows = tf.reshape(x, [-1, x.shape[-1]])
        kernel, bias = self._prepared.get(weights.identity) or self._read(weights)
        if weights.transposed and weights.identity in self._prepared:
            # For a search step's few rows, TensorFlow's CPU kernels are fastest with the large
            # matrix on the left, in a batch of one product.
            y = tf.transpose(tf.squeeze(tf.expand_dims(kernel, 0) @ tf.transpose(rows)[None], 0))
        else:
            y = tf.matmul(rows, kernel, transpose_b=weights.transposed)
        if bias is not None:
            y = tf.nn.bias_add(y, bias)
        if activation:
            y = ACTIVATIONS[activation](y)
        y = tf.reshape(y, [*rows_and_time(x), y.shape[1] or tf.shape(y)[1]])
        return y if residual is None else y + residual

    def listed_logits(
        self, x: tf.Tensor, weights: DenseWeights, sentences: tf.Tensor
    ) -> tf.Tensor | None:
        return None

    def sifted_log_probs(
        self, x: tf.Tensor, weights: DenseWeights, sifting: Sifting, sentences: tf.Tensor
    ) -> tf.Tensor | None:
        return None

    def normalize(
        self, x: tf.Tensor, scale: keras.Variable, offset: keras.Variable | None, epsilon: float
    ) -> tf.Tensor:
        x = tf.cast(x, scale.dtype)
        if offset is not None:
            x -= tf.reduce_mean(x, axis=-1, keepdims=True)
        x = x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), axis=-1, keepdims=True) + epsilon)
        x *= tf.convert_to_tensor(scale)
        return tf.cast(
            x if offset is None else x + tf.convert_to_tensor(offset), self._activation_dtype
        )

    def rotate(self, x: tf.Tensor, rotation: tf.Tensor, heads: int) -> tf.Tensor:
        size, shape = rotation.shape[2], tf.shape(x)
        count = x.shape[2] // size
        by_head = tf.reshape(x, [shape[0], shape[1], count, size])
        first, second = tf.split(by_head[:, :, :heads], 2, axis=3)
        kept = by_head[:, :, heads:]
        cosines, sines = tf.split(tf.cast(rotation[:, :, None], x.dtype), 2, axis=3)
        turned = tf.concat([first * cosines - second * sines, second * cosines + first * sines], 3)
        return tf.reshape(tf.concat([turned, kept], axis=2), [shape[0], shape[1], x.shape[2]])

    def cache_sequences(self, keys_values: tf.Tensor, heads: Heads) -> KVCache:
        return StandardCache(KeysValues(*tf.split(split_heads(keys_values, heads.size), 2, axis=1)))

    def open_cache(self, prompts: KVCache | None, batch: tf.Tensor, heads: Heads) -> KVCache:
        nothing = tf.zeros([batch, heads.key, 0, heads.size], self._activation_dtype)
        generated = tf.raw_ops.OptionalFromValue(components=[nothing, nothing])
        return StandardCache(None if prompts is None else prompts.shared, generated)

    def cache_step(
        self, cache: KVCache, keys_values: tf.Tensor, metadata: AttentionMetadata, heads: Heads
    ) -> KVCache:
        halves = tf.split(keys_values, 2, axis=2)
        latest = [tf.reshape(each, [-1, heads.key, 1, heads.size]) for each in halves]
        pairs = zip(self._generated(cache, heads), latest, strict=True)
        grown = [tf.concat([tf.gather(old, metadata.parents), new], axis=2) for old, new in pairs]
        return cache._replace(generated=tf.raw_ops.OptionalFromValue(components=grown))

    def prune(self, caches: list[KVCache], ancestors: tf.Tensor) -> tuple[list[KVCache], tf.Tensor]:
        return caches, ancestors

    def _generated(self, cache: StandardCache, heads: Heads) -> KeysValues:
        keys, values = tf.raw_ops.OptionalGetValue(
            optional=cache.generated,
            output_types=[tf.as_dtype(self._activation_dtype)] * 2,
            output_shapes=[[None, heads.key, None, heads.size]] * 2,
        )
        return KeysValues(keys, values)

    def attend(
        self,
        query: tf.Tensor,
        cache: KVCache,
        metadata: AttentionMetadata,
        heads: Heads,
        dropout: DropoutFn | None = None,
        with_weights: bool = False,
    ) -> Attended:
        query *= heads.size**-0.5
        if metadata.ancestors is None:
            context, weights = attend_sequences(query, cache.shared, metadata, heads, dropout)
        else:
            generated = None if cache.generated is None else self._generated(cache, heads)
            context, weights = attend_step(query, cache.shared, generated, metadata, heads)
        context = tf.reshape(context, [*rows_and_time(query), heads.query_width])
        sees_any = metadata.sees_any
        return Attended(
            context * tf.cast(sees_any, self._activation_dtype),
            weights * tf.cast(sees_any[:, None], tf.float32) if with_weights else None,
        )
