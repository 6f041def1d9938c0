"""The network's arithmetic on the compiled CPU ops. Activations are float32 at every precision."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import keras
import tensorflow as tf

from kerasnmt.ops import library
from kerasnmt.ops.compiled_attention import CompiledAttentionKernels, op_inputs
from kerasnmt.ops.kernels import (
    AttentionMetadata,
    DenseWeights,
    KVCache,
    LayerStep,
    LayerWeights,
    Sifting,
)
from kerasnmt.ops.rounded import BlockWeights, Int8Weights, Rounded
from kerasnmt.settings.runtime import ROUNDED_PRECISIONS

# An output that is made by itself costs about this many that are made from packed weights.
_LISTED_COST = 4
# Sifting pays for an output layer that outgrows the CPU's caches, and has a limit of its own.
_SIFTED_OUTPUTS, _SIFTED_INPUTS = 16_000, range(256, 4097)


class _Packed(NamedTuple):
    handle: tf.Tensor
    bias: tf.Tensor | None
    outputs: int  # -1 if it is known only when the graph runs


class _Blocks(NamedTuple):
    weights: BlockWeights
    bias: tf.Tensor | None
    width: int


def _can_list(weights: DenseWeights) -> bool:
    """Whether each sentence can have only the logits that it needs."""
    return weights.needed is not None and isinstance(weights.rounded, Int8Weights)


def _can_sift(weights: DenseWeights) -> bool:
    """With VNNI, the whole layer takes fewer instructions than its sketch."""
    if not isinstance(weights.rounded, Int8Weights) or weights.outputs is not None:
        return False
    outputs, inputs = weights.kernel.shape
    return outputs >= _SIFTED_OUTPUTS and inputs in _SIFTED_INPUTS and not library.has_vnni()


def _packed_outputs(weights: DenseWeights) -> tf.Tensor | None:
    """The outputs to pack: None for all, and none if each sentence needs only a few of them."""
    if weights.outputs is None or not _can_list(weights):
        return weights.outputs
    assert weights.needed is not None
    made = tf.size(weights.outputs, tf.int64) * tf.cast(weights.needed.nrows(), tf.int64)
    sparse = _LISTED_COST * tf.size(weights.needed.values, tf.int64) < made
    return weights.outputs[: tf.where(sparse, 0, tf.size(weights.outputs))]


class CompiledKernels(CompiledAttentionKernels):
    """For inference only."""

    def __init__(self, precision: str) -> None:
        super().__init__()
        self._ops = library.load()
        self._precision = precision
        self._bfloat16_chunks = precision != "float32"
        self._packed: dict[tuple[int, int], _Packed | _Blocks] = {}
        self._values: dict[int, tf.Tensor] = {}

    def prepare(
        self, weights: Iterable[DenseWeights], others: Iterable[keras.Variable] = ()
    ) -> None:
        self._values.update({id(each): tf.convert_to_tensor(each) for each in others})
        self._packed.update({each.identity: self._prepare(each) for each in weights})

    def fuse(self, layer: LayerWeights) -> LayerStep | None:
        prepared = [self._packed[each.identity] for each in layer.projections]
        packed = [each for each in prepared if isinstance(each, _Packed)]
        if len(packed) < len(prepared):
            return None
        handle = self._ops.kerasnmt_gather_layer(
            [each.handle for each in packed],
            [self._value(each.bias) for each in packed],
            [self._value(each) for pair in layer.norms for each in pair],
            layer.recurs,
            layer.activation,
            layer.norms_inputs,
            layer.norm_epsilon,
        )
        return functools.partial(self._layer_step, layer, handle)

    def _layer_step(
        self,
        layer: LayerWeights,
        handle: tf.Tensor,
        x: tf.Tensor,
        cache: KVCache,
        metadata: AttentionMetadata,
        source_cache: KVCache,
        source_metadata: AttentionMetadata,
        with_weights: bool,
    ) -> tuple[tf.Tensor, KVCache, tf.Tensor]:
        x, state, weights = self._ops.kerasnmt_layer_step(
            *(x, handle, cache, *op_inputs(metadata)),
            *(source_cache, source_metadata.ancestors, source_metadata.mask),
            heads=layer.heads.query,
            key_heads=layer.heads.key,
            with_weights=with_weights,
            bfloat16_chunks=self._bfloat16_chunks,
            State=tf.bfloat16 if self._bfloat16_chunks and not layer.recurs else tf.float32,
        )
        return x, state if layer.recurs else self._with_chunk(cache, state), weights

    def _value(self, variable: keras.Variable | tf.Tensor | None) -> tf.Tensor:
        """To the ops, an empty tensor stands for none."""
        if variable is None:
            return tf.zeros([0])
        value = self._values.get(id(variable))
        return tf.convert_to_tensor(variable) if value is None else value

    def _rounded(self, weights: DenseWeights) -> Rounded | None:
        """The stored rounding as tensors, or the blocks that this precision makes of floats."""
        if weights.rounded is not None:
            return type(weights.rounded)(*map(self._value, weights.rounded))
        if bits := weights.block_bits.get(self._precision):
            return BlockWeights.of(self._value(weights.kernel), weights.transposed, bits, keep=True)
        return None

    def _prepare(self, weights: DenseWeights) -> _Packed | _Blocks:
        # A variable that is read costs an op, even if nothing uses it.
        rounded = None if isinstance(weights.rounded, Int8Weights) else self._rounded(weights)
        if isinstance(rounded, BlockWeights):
            assert weights.width is not None
            return _Blocks(rounded, self._value(weights.bias), weights.width)
        return self._pack(weights)

    def _pack(self, weights: DenseWeights) -> _Packed:
        """The op packs anew only when it meets a buffer that it has not seen."""
        chosen = _packed_outputs(weights)

        def read(variable: keras.Variable | tf.Tensor, axis: int = 0) -> tf.Tensor:
            values = self._value(variable)
            return values if chosen is None else tf.gather(values, chosen, axis=axis)

        rounds = weights.rounded is not None or self._precision in ROUNDED_PRECISIONS
        precision = "int8" if rounds else self._precision
        transposed = weights.transposed
        axis = 0 if transposed else 1
        kernel = read(weights.kernel, axis)
        scales = tf.zeros([0]) if weights.rounded is None else read(weights.rounded.scales)
        return _Packed(
            self._ops.kerasnmt_pack_weights(kernel, scales, transposed, precision),
            None if weights.bias is None else read(weights.bias),
            kernel.shape[axis] or -1,
        )

    def lookup(self, table: DenseWeights, ids: tf.Tensor) -> tf.Tensor:
        if (rounded := self._rounded(table)) is not None:
            return rounded.values(table.checked(ids))
        floats = self._value(table.kernel)
        if self._precision not in ROUNDED_PRECISIONS:
            return tf.gather(floats, ids)
        # Rounded as an int8 model stores them, so that both give the same answers.
        rows = Int8Weights.of(tf.gather(floats, tf.reshape(ids, [-1])), transposed=True).values()
        return tf.reshape(rows, tf.concat([tf.shape(ids), [floats.shape[1]]], axis=0))

    def dense(
        self,
        x: tf.Tensor,
        weights: DenseWeights,
        activation: str | None = None,
        residual: tf.Tensor | None = None,
    ) -> tf.Tensor:
        ready = self._packed.get(weights.identity) or self._prepare(weights)
        rest = self._value(ready.bias), self._value(residual), activation or ""
        if isinstance(ready, _Packed):
            return self._ops.kerasnmt_dense(x, ready.handle, *rest, ready.outputs)
        y = self._ops.kerasnmt_block_dense(x, *ready.weights, *rest, ready.width)
        return y if weights.outputs is None else tf.gather(y, weights.outputs, axis=2)

    def listed_logits(
        self, x: tf.Tensor, weights: DenseWeights, sentences: tf.Tensor
    ) -> tf.Tensor | None:
        if not _can_list(weights):
            return None
        assert weights.rounded is not None and weights.needed is not None
        stored = map(self._value, (*weights.rounded, weights.bias))
        lists = weights.needed.values, weights.needed.row_splits, sentences
        whole = self.dense(x, weights)
        return self._ops.kerasnmt_listed_dense(
            x, *stored, weights.outputs, *lists, whole, bars=True
        )

    def sifted_log_probs(
        self, x: tf.Tensor, weights: DenseWeights, sifting: Sifting, sentences: tf.Tensor
    ) -> tf.Tensor | None:
        if not _can_sift(weights):
            return None
        assert weights.rounded is not None
        stored = map(self._value, (*weights.rounded, weights.bias))
        return self._ops.kerasnmt_sift(x, *stored, sentences, *sifting)

    def normalize(
        self, x: tf.Tensor, scale: keras.Variable, offset: keras.Variable | None, epsilon: float
    ) -> tf.Tensor:
        return self._ops.kerasnmt_normalize(x, self._value(scale), self._value(offset), epsilon)
