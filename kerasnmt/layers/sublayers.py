"""Attention and feed-forward, each with its norm, dropout and residual connection."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from kerasnmt.layers.config import TransformerConfig
from kerasnmt.layers.dropout import Dropout, drop
from kerasnmt.layers.weighted import NetworkLayer, Norm, Projection
from kerasnmt.ops.kernels import Kernels, Memory, View


@dataclasses.dataclass(eq=False)
class AttentionWatch:
    """Receives one block's attention, averaged over heads."""

    block: int
    weights: Any = None  # float32 [sentences, queries, keys]


@dataclasses.dataclass(frozen=True, eq=False)
class Context:
    """What one kind of attention reads: a memory for each block, and the view onto them."""

    view: View
    memories: Sequence[Memory] | None = None
    watch: AttentionWatch | None = None

    def memory(self, block: int) -> Memory:
        return None if self.memories is None else self.memories[block]


class Sublayer(NetworkLayer):
    """What surrounds both kinds. `width` is the size of what goes into the last projection."""

    def __init__(self, config: TransformerConfig, width: int, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config
        policy = self.dtype_policy
        self.norm = Norm(config.hidden_size, config.norm, config.norm_epsilon, dtype=policy)
        self.final = Projection(width, config.hidden_size, config.use_bias, dtype=policy)
        self.inner_dropout = Dropout(rate, dtype=policy)
        self.outer_dropout = Dropout(config.embedding_dropout, dtype=policy)

    def new_projection(self, outputs: int, activation: str | None = None) -> Projection:
        inputs, use_bias = self.config.hidden_size, self.config.use_bias
        return Projection(inputs, outputs, use_bias, activation, dtype=self.dtype_policy)

    def enter(self, x: tf.Tensor, kernels: Kernels) -> tf.Tensor:
        return self.norm(x, kernels=kernels) if self.config.norm_position == "pre" else x

    def drop_inner(self, x: tf.Tensor, kernels: Kernels, training: bool) -> tf.Tensor:
        return drop(self.inner_dropout, x, kernels) if training else x

    def leave(self, x: tf.Tensor, inner: tf.Tensor, kernels: Kernels, training: bool) -> tf.Tensor:
        if training:
            x = drop(self.outer_dropout, self.final(inner, kernels=kernels), kernels, residual=x)
        else:
            x = self.final(inner, kernels=kernels, residual=x)
        return x if self.config.norm_position == "pre" else self.norm(x, kernels=kernels)


class Attention(Sublayer):
    """Self-attention adds its input to the memory; attention to the source only reads it."""

    def __init__(self, config: TransformerConfig, to_self: bool, **kwargs: Any) -> None:
        super().__init__(config, config.attention_width, config.attention_dropout, **kwargs)
        self.to_self = to_self
        self.query = self.new_projection(config.attention_width)
        self.key_value = self.new_projection(2 * config.attention_width)

    def remember(self, x: tf.Tensor, kernels: Kernels, memory: Memory = None) -> Memory:
        return kernels.remember(self.key_value(x, kernels=kernels), self.config.num_heads, memory)

    def call(
        self,
        x: tf.Tensor,
        *,
        context: Context,
        block: int,
        kernels: Kernels,
        training: bool = False,
    ) -> tuple[tf.Tensor, Memory]:
        inner, memory = self.enter(x, kernels), context.memory(block)
        if self.to_self:
            memory = self.remember(inner, kernels, memory)
        dropout = functools.partial(self.drop_inner, kernels=kernels, training=training)
        query = self.query(inner, kernels=kernels)
        looking = (query, memory, context.view, self.config.num_heads)
        if context.watch and context.watch.block == block:
            context.watch.weights = kernels.attention(*looking)
        inner = kernels.attend(*looking, dropout)
        return self.leave(x, inner, kernels, training), memory


class FeedForward(Sublayer):
    def __init__(self, config: TransformerConfig, **kwargs: Any) -> None:
        super().__init__(config, config.filter_size, config.ffn_dropout, **kwargs)
        self.hidden = self.new_projection(config.filter_size, config.activation)
        self.linear = self.new_projection(config.filter_size) if config.gated else None

    def call(self, x: tf.Tensor, *, kernels: Kernels, training: bool = False) -> tf.Tensor:
        entered = self.enter(x, kernels)
        inner = self.hidden(entered, kernels=kernels)
        if self.linear is not None:
            inner *= self.linear(entered, kernels=kernels)
        return self.leave(x, self.drop_inner(inner, kernels, training), kernels, training)
