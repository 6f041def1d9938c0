"""The arithmetic that the layers ask for. Which kernels do it is a choice made for each trace."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import keras
import tensorflow as tf

from kerasnmt.ops.rounded import Rounded

ACTIVATIONS: dict[str, Callable[[tf.Tensor], tf.Tensor]] = {
    "relu": tf.nn.relu,
    "gelu": tf.nn.gelu,
    "gelu_tanh": functools.partial(tf.nn.gelu, approximate=True),
    "swish": lambda x: x * tf.sigmoid(x),
}

# Keys and values in the layout of the kernels that made them: a nest of tensors.
KVCache = Any
DropoutFn = Callable[[tf.Tensor], tf.Tensor]


class DenseWeights(NamedTuple):
    kernel: keras.Variable  # [inputs, outputs], or [outputs, inputs] if transposed
    bias: keras.Variable | None = None
    transposed: bool = False
    outputs: tf.Tensor | None = None  # int32 [n]: compute only these outputs, in this order
    rounded: Rounded | None = None  # if the kernel is its codes
    needed: tf.RaggedTensor | None = None  # int32: each sentence's rising places in `outputs`
    # For each precision at which a float kernel is rounded in blocks, to how many bits.
    block_bits: Mapping[str, int | None] = {}
    width: int | None = None  # how many outputs there are, which blocks do not show

    @property
    def identity(self) -> tuple[int, int]:
        return id(self.kernel), id(self.outputs)

    def checked(self, ids: tf.Tensor) -> tf.Tensor:
        """Makes an id past `width` an error, as for floats, though a panel has room for it."""
        padded = self.width and self.width != self.kernel.shape[0]
        return tf.gather(tf.range(self.width), ids) if padded else ids


class Heads(NamedTuple):
    query: int
    key: int  # Divides `query`: neighbouring query heads share a head of keys and values.
    size: int

    @property
    def query_width(self) -> int:
        return self.query * self.size

    @property
    def key_width(self) -> int:
        return self.key * self.size


@dataclasses.dataclass(frozen=True, eq=False)
class AttentionMetadata:
    """The attention mask, positions and bias, which all layers of a stack share."""

    mask: tf.Tensor  # bool [1 or rows, 1 or queries, keys]
    positions: tf.Tensor | None = None  # int32 [queries] or [rows, queries]; for self-attention
    bias: tf.Tensor | None = None  # float32 [heads, 1 or queries, keys]
    # For a decoding step, int32 [rows, chunks]: the row that each row reads in each chunk of the
    # cache. The first chunk is the source or the prompt, and each step adds one.
    ancestors: tf.Tensor | None = None
    rotation: tf.Tensor | None = None  # for rotary positions; see `Kernels.rotate`

    # The standard ops need what follows, and it is worked out once for all layers.

    @functools.cached_property
    def additive_mask(self) -> tf.Tensor:
        """The mask and the bias as one term: float32 [rows, heads, queries, keys]."""
        return tf.where(self.mask[:, None], 0.0 if self.bias is None else self.bias, -1e30)

    @functools.cached_property
    def sees_any(self) -> tf.Tensor:
        return tf.reduce_any(self.mask, axis=2, keepdims=True)

    @functools.cached_property
    def parents(self) -> tf.Tensor:
        """int32 [rows]: each row's ancestor in the chunk before this step's."""
        assert self.ancestors is not None
        return self.ancestors[:, -2]


class Attended(NamedTuple):
    context: tf.Tensor  # [rows, queries, query width]
    weights: tf.Tensor | None  # float32 [rows, heads, queries, keys], if they were asked for


class Sifting(NamedTuple):
    """The only log-probabilities that a search reads, apart from those of likely tokens."""

    ranked: tf.Tensor  # int32 []: this many of each row's best
    wanted: list[tf.Tensor]  # each int64 [batch, ...], padded with -1: these for each sentence


class LayerWeights(NamedTuple):
    """A translation model's decoder layer: self-attention or an SSRU, attention to the source, and
    feed-forward. The last three fields are as in `TransformerConfig`."""

    projections: Sequence[DenseWeights]  # in the order of `Block.step_projections`
    norms: Sequence[tuple[keras.Variable, keras.Variable | None]]  # the scales and offsets
    heads: Heads
    recurs: bool
    activation: str
    norms_inputs: bool
    norm_epsilon: float


class LayerStep(Protocol):
    def __call__(
        self,
        x: tf.Tensor,
        cache: KVCache,
        metadata: AttentionMetadata,
        source_cache: KVCache,
        source_metadata: AttentionMetadata,
        with_weights: bool,
    ) -> tuple[tf.Tensor, KVCache, tf.Tensor]:
        """The layer's output, its cache after the step, and its attention to the source."""


class Kernels(Protocol):
    """Activations are [rows, time, features]. A decoding step has a row a beam, and time 1."""

    def prepare(
        self, weights: Iterable[DenseWeights], others: Iterable[keras.Variable] = ()
    ) -> None:
        """Does once, before a decoding loop, what these weights would otherwise need every step.

        `others` are the variables that the other methods read.
        """

    def fuse(self, layer: LayerWeights) -> LayerStep | None:
        """A decoding step through the whole layer, after `prepare`. None if these kernels have no
        quicker way than their other methods, one by one."""

    def lookup(self, table: DenseWeights, ids: tf.Tensor) -> tf.Tensor:
        """The weights of each id, as an output of the transposed `table`."""

    def dense(
        self,
        x: tf.Tensor,
        weights: DenseWeights,
        activation: str | None = None,
        residual: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """activation(x @ kernel + bias) + residual."""

    def listed_logits(
        self, x: tf.Tensor, weights: DenseWeights, sentences: tf.Tensor
    ) -> tf.Tensor | None:
        """`dense` for the output layer of a decoding step, with -inf outside each sentence's
        `weights.needed`. None if these kernels have no quicker way than `dense`.

        `sentences`, int32 [rows, 1], gives each row's sentence.
        """

    def sifted_log_probs(
        self, x: tf.Tensor, weights: DenseWeights, sifting: Sifting, sentences: tf.Tensor
    ) -> tf.Tensor | None:
        """Like `listed_logits`, but normalised, [rows, vocab], and with -inf for unlikely tokens
        that `sifting` does not ask for."""

    def normalize(
        self, x: tf.Tensor, scale: keras.Variable, offset: keras.Variable | None, epsilon: float
    ) -> tf.Tensor:
        """Layer normalisation, or RMS normalisation when there is no offset."""

    def rotate(self, x: tf.Tensor, rotation: tf.Tensor, heads: int) -> tf.Tensor:
        """Turns each pair (i, i + size / 2) of the first `heads` heads, and leaves the others.

        `rotation` is float32 [1 or rows, time, size]: the cosines, and then the sines.
        """

    def cache_sequences(self, keys_values: tf.Tensor, heads: Heads) -> KVCache:
        """A cache of [rows, time, 2 * key width], keys first."""

    def open_cache(self, prompts: KVCache | None, batch: tf.Tensor, heads: Heads) -> KVCache:
        """A cache that steps can extend. The search keeps it as a `PerSentence`."""

    def cache_step(
        self, cache: KVCache, keys_values: tf.Tensor, metadata: AttentionMetadata, heads: Heads
    ) -> KVCache:
        """Adds [rows, 1, 2 * key width]. The metadata already counts this step."""

    def prune(self, caches: list[KVCache], ancestors: tf.Tensor) -> tuple[list[KVCache], tf.Tensor]:
        """Frees keys and values that no row descends from, and renumbers `ancestors` to match."""

    def attend(
        self,
        query: tf.Tensor,
        cache: KVCache,
        metadata: AttentionMetadata,
        heads: Heads,
        dropout: DropoutFn | None = None,
        with_weights: bool = False,
    ) -> Attended:
        """Scaled dot-product attention. A query that sees no key gets zeros."""
