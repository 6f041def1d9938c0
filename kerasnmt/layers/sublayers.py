"""Attention and feed-forward, each with its norm, dropout and residual connection."""

import dataclasses
import functools
from collections.abc import Callable, Container, Sequence
from typing import Any

import tensorflow as tf
from keras.layers import Dropout

from kerasnmt.layers.config import TransformerConfig
from kerasnmt.layers.dropout import drop
from kerasnmt.layers.packing import Packing
from kerasnmt.layers.weighted import NetworkLayer, Norm, Projection
from kerasnmt.ops.kernels import AttentionMetadata, Kernels, KVCache


@dataclasses.dataclass(frozen=True, eq=False)
class AttentionRecorder:
    """Receives the attention of `blocks` as it is computed, in their order."""

    blocks: Container[int]
    # float32 [rows, heads, queries, keys] for each
    weights: list[tf.Tensor] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True, eq=False)
class AttentionInputs:
    """The mask, positions and caches of self-attention, or of attention to the source."""

    metadata: AttentionMetadata
    kv_caches: Sequence[KVCache] | None = None  # None for self-attention over whole sequences
    recorder: AttentionRecorder | None = None
    packing: Packing | None = None  # how the stack's hidden states are packed, if they are

    def recorder_of(self, block: int) -> AttentionRecorder | None:
        return self.recorder if self.recorder and block in self.recorder.blocks else None

    def placed(self, x: tf.Tensor, heads: int, kernels: Kernels) -> tf.Tensor:
        """Queries or keys, with a row for each sequence and with their rotary positions."""
        x = x if self.packing is None else self.packing.unpack(x)
        rotation = self.metadata.rotation
        return x if rotation is None else kernels.rotate(x, rotation, heads)


class Sublayer(NetworkLayer):
    """The norm, dropout and residual around attention, a feed-forward layer or an SSRU.

    `width` is the input size of the last projection, or None if there is no such projection.
    """

    def __init__(
        self, config: TransformerConfig, width: int | None, rate: float, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.config = config
        policy = self.dtype_policy
        self.norm = Norm(config, dtype=policy)
        self.final = Projection(config, config.hidden_size, width, dtype=policy) if width else None
        self.output_norm = (
            Norm(config, dtype=policy) if config.norm_position == "sandwich" else None
        )
        self.inner_dropout = Dropout(rate, dtype=policy)
        self.outer_dropout = Dropout(config.embedding_dropout, dtype=policy)

    def enter(self, x: tf.Tensor, kernels: Kernels) -> tf.Tensor:
        return self.norm(x, kernels=kernels) if self.config.norms_inputs else x

    def leave(self, x: tf.Tensor, inner: tf.Tensor, kernels: Kernels, training: bool) -> tf.Tensor:
        if self.final is not None and self.output_norm is None and not training:
            x = self.final(inner, kernels=kernels, residual=x)
        else:
            output = inner if self.final is None else self.final(inner, kernels=kernels)
            if self.output_norm is not None:
                output = self.output_norm(output, kernels=kernels)
            x = drop(self.outer_dropout, output, kernels, training, residual=x)
        return x if self.config.norms_inputs else self.norm(x, kernels=kernels)


class Attention(Sublayer):
    """Self-attention adds its input to the cache; attention to the source only reads it."""

    def __init__(self, config: TransformerConfig, to_self: bool, **kwargs: Any) -> None:
        super().__init__(config, config.heads.query_width, config.attention_dropout, **kwargs)
        self.to_self = to_self
        heads, biased = config.heads, config.use_bias or config.query_key_value_bias
        policy, normed = self.dtype_policy, config.query_key_norm
        self.query = Projection(config, heads.query_width, use_bias=biased, dtype=policy)
        self.key_value = Projection(
            config, 2 * heads.key_width, use_bias=biased, sensitive=True, dtype=policy
        )
        self.query_norm = Norm(config, heads.size, dtype=policy) if normed else None
        self.key_norm = Norm(config, heads.size, dtype=policy) if normed else None

    def cache_sequences(self, x: tf.Tensor, kernels: Kernels) -> KVCache:
        both = self._norm_keys(self.key_value(x, kernels=kernels), kernels)
        return kernels.cache_sequences(both, self.config.heads)

    def call(
        self,
        x: tf.Tensor,
        *,
        reads: AttentionInputs,
        block: int,
        kernels: Kernels,
        training: bool = False,
    ) -> tuple[tf.Tensor, KVCache]:
        inner, heads = self.enter(x, kernels), self.config.heads
        cache = self._cache(inner, reads, block, kernels)
        query = self.query(inner, kernels=kernels)
        query = self._normed_and_placed(query, self._norm_queries, heads.query, reads, kernels)
        recorder = reads.recorder_of(block)
        context, weights = kernels.attend(
            query,
            cache,
            reads.metadata,
            heads,
            functools.partial(drop, self.inner_dropout, kernels=kernels, training=training),
            with_weights=recorder is not None,
        )
        if recorder:
            recorder.weights.append(weights)
        context = context if reads.packing is None else reads.packing.pack(context)
        return self.leave(x, context, kernels, training), cache

    def _cache(self, x: tf.Tensor, reads: AttentionInputs, block: int, kernels: Kernels) -> KVCache:
        if reads.kv_caches is not None and not self.to_self:
            return reads.kv_caches[block]
        heads = self.config.heads
        latest = self.key_value(x, kernels=kernels)
        latest = self._normed_and_placed(latest, self._norm_keys, heads.key, reads, kernels)
        if reads.kv_caches is None:
            return kernels.cache_sequences(latest, heads)
        return kernels.cache_step(reads.kv_caches[block], latest, reads.metadata, heads)

    def _normed_and_placed(
        self,
        x: tf.Tensor,
        norm: Callable[[tf.Tensor, Kernels], tf.Tensor],
        heads: int,
        reads: AttentionInputs,
        kernels: Kernels,
    ) -> tf.Tensor:
        if self.config.norm_after_rotation:
            return norm(reads.placed(x, heads, kernels), kernels)
        return reads.placed(norm(x, kernels), heads, kernels)

    def _norm_queries(self, query: tf.Tensor, kernels: Kernels) -> tf.Tensor:
        return _each_head(self.query_norm, query, kernels)

    def _norm_keys(self, both: tf.Tensor, kernels: Kernels) -> tf.Tensor:
        """`both` is the keys and then the values."""
        if self.key_norm is None:
            return both
        keys, values = tf.split(both, 2, axis=2)
        return tf.concat([_each_head(self.key_norm, keys, kernels), values], axis=2)


def _each_head(norm: Norm | None, x: tf.Tensor, kernels: Kernels) -> tf.Tensor:
    if norm is None:
        return x
    heads = norm(tf.reshape(x, [1, -1, norm.scale.shape[0]]), kernels=kernels)
    return tf.reshape(heads, [tf.shape(x)[0], tf.shape(x)[1], x.shape[2]])


class FeedForward(Sublayer):
    def __init__(self, config: TransformerConfig, **kwargs: Any) -> None:
        super().__init__(config, config.filter_size, config.ffn_dropout, **kwargs)
        width, policy = config.filter_size, self.dtype_policy
        self.hidden = Projection(config, width, activation=config.activation, dtype=policy)
        self.linear = Projection(config, width, dtype=policy) if config.gated else None

    def call(self, x: tf.Tensor, *, kernels: Kernels, training: bool = False) -> tf.Tensor:
        entered = self.enter(x, kernels)
        inner = self.hidden(entered, kernels=kernels)
        if self.linear is not None:
            inner *= self.linear(entered, kernels=kernels)
        return self.leave(x, drop(self.inner_dropout, inner, kernels, training), kernels, training)
