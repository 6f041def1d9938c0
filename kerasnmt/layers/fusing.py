"""Lets the kernels take a decoding step through a whole block at once."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from kerasnmt.layers.config import TransformerConfig
from kerasnmt.layers.stack import Block
from kerasnmt.layers.sublayers import AttentionInputs
from kerasnmt.ops.kernels import Kernels, KVCache, LayerWeights


def for_steps(block: Block, config: TransformerConfig, kernels: Kernels) -> Callable[..., Any]:
    """What a decoding step calls in place of `block`, which may be the block itself."""
    weights = _plain_weights(block, config)
    if not (step := weights and kernels.fuse(weights)):
        return block

    def call(
        x: tf.Tensor, *, index: int, own: AttentionInputs, source: AttentionInputs, **_: Any
    ) -> tuple[tf.Tensor, KVCache]:
        assert own.kv_caches is not None and source.kv_caches is not None
        recorder = source.recorder_of(index)
        reads = own.kv_caches[index], own.metadata, source.kv_caches[index], source.metadata
        x, cache, attention = step(x, *reads, with_weights=recorder is not None)
        if recorder:
            recorder.weights.append(attention)
        return x, cache

    return call


def _plain_weights(block: Block, config: TransformerConfig) -> LayerWeights | None:
    """None if the block does anything that `LayerWeights` cannot say."""
    projections = list(filter(None, block.step_projections()))
    if config.positions == "rotary" or config.query_key_norm or config.norm_position == "sandwich":
        return None
    if block.source_attention is None or any(each.lora for each in projections):
        return None
    sublayers = block.self_attention, block.recurrence, block.source_attention, block.feed_forward
    return LayerWeights(
        [each.dense_weights() for each in projections],
        [(each.norm.scale, each.norm.offset) for each in sublayers if each],
        config.heads,
        config.recurs,
        config.activation,
        config.norms_inputs,
        config.norm_epsilon,
    )
