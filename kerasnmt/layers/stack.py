"""An encoder or a decoder. Whole sequences and single decoding steps run the same code."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf

from kerasnmt.layers.config import TransformerConfig
from kerasnmt.layers.dropout import drop
from kerasnmt.layers.positions import RelativeBias, rotation, sinusoids
from kerasnmt.layers.ssru import SSRU
from kerasnmt.layers.sublayers import Attention, AttentionInputs, FeedForward
from kerasnmt.layers.weighted import NetworkLayer, Norm, Projection
from kerasnmt.ops.kernels import AttentionMetadata, DenseWeights, Kernels, KVCache


class Block(NetworkLayer):
    def __init__(self, config: TransformerConfig, is_decoder: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        policy, recurs = self.dtype_policy, is_decoder and config.recurs
        self.self_attention = None if recurs else Attention(config, to_self=True, dtype=policy)
        self.recurrence = SSRU(config, dtype=policy) if recurs else None
        self.source_attention = (
            Attention(config, to_self=False, dtype=policy)
            if is_decoder and config.translates
            else None
        )
        self.feed_forward = FeedForward(config, dtype=policy)

    def call(
        self,
        x: tf.Tensor,
        *,
        index: int,
        own: AttentionInputs,
        source: AttentionInputs | None,
        kernels: Kernels,
        training: bool = False,
    ) -> tuple[tf.Tensor, KVCache]:
        """An SSRU's cache is its cell."""
        shared = {"kernels": kernels, "training": training}
        if self.self_attention is not None:
            x, cache = self.self_attention(x, reads=own, block=index, **shared)
        elif self.recurrence is not None:
            cell = None if own.kv_caches is None else own.kv_caches[index]
            x, cache = self.recurrence(x, cell=cell, **shared)
        if source is not None and self.source_attention is not None:
            x, _ = self.source_attention(x, reads=source, block=index, **shared)
        return self.feed_forward(x, **shared), cache

    def step_projections(self) -> Iterator[Projection | None]:
        own, cell, source = self.self_attention, self.recurrence, self.source_attention
        yield from (own.query, own.key_value, own.final) if own else ()
        yield from (cell.candidate, cell.gate) if cell else ()
        yield from (source.query, source.final) if source else ()
        yield from (self.feed_forward.hidden, self.feed_forward.linear, self.feed_forward.final)


class Stack(NetworkLayer):
    def __init__(self, config: TransformerConfig, is_decoder: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config, self._is_decoder = config, is_decoder
        policy = self.dtype_policy
        depth = config.decoder_depth if is_decoder else config.num_hidden_layers
        self.blocks = [Block(config, is_decoder, dtype=policy) for _ in range(depth)]
        self.dropout = keras.layers.Dropout(config.embedding_dropout, dtype=policy)
        self.relative_bias = (
            RelativeBias(config, causal=is_decoder, dtype=policy)
            if config.positions == "relative" and not (is_decoder and config.recurs)
            else None
        )
        self.norm = Norm(config, dtype=policy) if config.norms_inputs else None
        self.embedding_norm = Norm(config, dtype=policy) if config.embedding_norm else None
        self.position_table = None
        if config.positions == "learned" and config.max_positions:
            shape, small = (config.max_positions, config.hidden_size), "random_normal"
            self.position_table = self.new_weight("position_table", shape, small)

    def metadata(
        self, mask: tf.Tensor, positions: tf.Tensor, ancestors: tf.Tensor | None = None
    ) -> AttentionMetadata:
        """For self-attention. The queries stand at `positions`, and are the last of the keys."""
        limit, bias = self.config.max_positions, None
        if limit and ancestors is None:
            message = f"a sequence is longer than the model's max_positions={limit}"
            with tf.control_dependencies([tf.debugging.assert_less(positions, limit, message)]):
                positions = tf.identity(positions)
        if self.relative_bias is not None:
            keys = tf.shape(mask)[2]
            queries = tf.range(keys - tf.shape(positions)[-1], keys)
            bias = self.relative_bias(tf.range(keys) - queries[:, None])
        turns = rotation(positions, self.config) if self.config.positions == "rotary" else None
        return AttentionMetadata(mask, positions, bias, ancestors, turns)

    def cache_source(self, encoded: tf.Tensor, kernels: Kernels) -> list[KVCache]:
        attentions = [block.source_attention for block in self.blocks if block.source_attention]
        return [attention.cache_sequences(encoded, kernels) for attention in attentions]

    def step_weights(self) -> list[DenseWeights]:
        """The dense weights that one decoding step uses."""
        projections = [each for block in self.blocks for each in block.step_projections()]
        return [projection.dense_weights() for projection in projections if projection]

    def norm_weights(self) -> list[keras.Variable]:
        return [each for each in self.weights if each.name in ("scale", "offset")]

    def call(
        self,
        x: tf.Tensor,
        *,
        own: AttentionInputs,
        source: AttentionInputs | None = None,
        kernels: Kernels,
        training: bool = False,
        blocks: Sequence[Callable[..., Any]] = (),
    ) -> tuple[tf.Tensor, list[KVCache]]:
        """Returns the hidden states, and the self-attention caches with `x` added.

        `blocks` take the place of the stack's own. See `fusing.for_steps`.
        """
        x = self._with_positions(x, own.metadata.positions)
        x = x if own.packing is None else own.packing.pack(x)
        x = x if self.embedding_norm is None else self.embedding_norm(x, kernels=kernels)
        x = drop(self.dropout, x, kernels, training)
        kv_caches, windowed = [], self._windowed(own)
        for index, block in enumerate(blocks or list(self.blocks)):
            reads = windowed if self.config.has_window(index) else own
            x, cache = block(
                x, index=index, own=reads, source=source, kernels=kernels, training=training
            )
            kv_caches.append(cache)
        x = x if self.norm is None else self.norm(x, kernels=kernels)
        return (x if own.packing is None else own.packing.unpack(x)), kv_caches

    def _windowed(self, own: AttentionInputs) -> AttentionInputs:
        """For the layers with a sliding window, where a query sees only the last of its keys."""
        config, whole = self.config, own.metadata
        if config.sliding_window is None or not self._is_decoder:
            return own
        seen_from_here = tf.cumsum(tf.cast(whole.mask, tf.int32), axis=2, reverse=True)
        mask, turns = whole.mask & (seen_from_here <= config.sliding_window), whole.rotation
        if config.window_rotary_base:
            turns = rotation(whole.positions, config, windowed=True)
        metadata = dataclasses.replace(whole, mask=mask, rotation=turns)
        return dataclasses.replace(own, metadata=metadata)

    def _with_positions(self, x: tf.Tensor, positions: tf.Tensor) -> tf.Tensor:
        if self.position_table is not None:
            # The padding before a short prompt stands at negative positions.
            rows = tf.gather(tf.convert_to_tensor(self.position_table), tf.maximum(positions, 0))
            return x + tf.cast(rows, x.dtype)
        if self.config.positions == "sinusoidal":
            return x + tf.cast(sinusoids(positions, self.config), x.dtype)
        return x
