"""The arithmetic that the layers ask for. Which kernels do it is a choice made for each trace."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

import keras
import tensorflow as tf

ACTIVATIONS: dict[str, Callable[[tf.Tensor], tf.Tensor]] = {
    "relu": tf.nn.relu,
    "gelu": tf.nn.gelu,
    "gelu_tanh": functools.partial(tf.nn.gelu, approximate=True),
    "swish": lambda x: x * tf.sigmoid(x),
}

# Keys and values in the layout of the kernels that made them: a nest of tensors.
Memory = Any
Dropout = Callable[[tf.Tensor], tf.Tensor]


class DenseWeights(NamedTuple):
    kernel: keras.Variable  # [inputs, outputs], or [outputs, inputs] if transposed
    bias: keras.Variable | None = None
    transposed: bool = False
    outputs: tf.Tensor | None = None  # int32 [n]: compute only these outputs, in this order

    @property
    def identity(self) -> tuple[int, int]:
        return id(self.kernel), id(self.outputs)


@dataclasses.dataclass(frozen=True, eq=False)
class View:
    """Which keys each query may attend to. One view serves every layer of a stack."""

    visible: tf.Tensor  # bool [sentences, 1 or queries, keys]
    bias: tf.Tensor | None = None  # float32 [heads, 1 or queries, keys]
    # int32 [sentences, chunks]: the sentence's index at the time each chunk was remembered.
    # None when the memory is one chunk and no sentence has left since.
    origins: tf.Tensor | None = None

    @functools.cached_property
    def offsets(self) -> tf.Tensor:
        """The mask and the bias as one term to add: float32 [sentences, heads, queries, keys]."""
        return tf.where(self.visible[:, None], 0.0 if self.bias is None else self.bias, -1e30)

    @functools.cached_property
    def sees_any(self) -> tf.Tensor:
        return tf.reduce_any(self.visible, axis=2, keepdims=True)


class Kernels(Protocol):
    """Activations are [sentences, places, features]; places are time steps, or beams."""

    def prepare(self, weights: Iterable[DenseWeights]) -> None:
        """Does once, before a decoding loop, what these weights would otherwise need every step."""

    def lookup(self, table: keras.Variable, ids: tf.Tensor) -> tf.Tensor: ...

    def dense(
        self,
        x: tf.Tensor,
        weights: DenseWeights,
        activation: str | None = None,
        residual: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """activation(x @ kernel + bias) + residual."""

    def normalize(
        self, x: tf.Tensor, scale: keras.Variable, offset: keras.Variable | None, epsilon: float
    ) -> tf.Tensor:
        """Layer normalisation, or RMS normalisation when there is no offset."""

    def remember(self, keys_values: tf.Tensor, heads: int, memory: Memory = None) -> Memory:
        """Starts or extends a memory with a chunk [sentences, places, 2 * width], keys first."""

    def attend(
        self, query: tf.Tensor, memory: Memory, view: View, heads: int, dropout: Dropout
    ) -> tf.Tensor:
        """Scaled dot-product attention. A query that sees no key gets zeros."""

    def attention(self, query: tf.Tensor, memory: Memory, view: View, heads: int) -> tf.Tensor:
        """`attend`'s weights, averaged over heads: float32 [sentences, queries, keys]."""
