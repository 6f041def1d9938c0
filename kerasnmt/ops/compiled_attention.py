"""Attention on the compiled op. A cache is a TensorList of chunks, which no step has to move."""

from typing import Any

import tensorflow as tf

from kerasnmt.ops import library
from kerasnmt.ops.kernels import Attended, AttentionMetadata, DropoutFn, Heads, KVCache
from kerasnmt.ops.standard_kernels import StandardKernels

# A chunk is pruned at this age, when a sentence's beams mostly have one ancestor in it.
_PRUNED_AGE = 8
# Fewer rows than this take too little memory to be worth the time.
_PRUNED_ROWS = 16


class CompiledAttentionKernels(StandardKernels):
    """The compiled attention, and the rest in standard ops: what inference uses on a GPU."""

    # Rounding the float32 cache halves its size and the time that it takes to read.
    _bfloat16_chunks = False

    def cache_sequences(self, keys_values: tf.Tensor, heads: Heads) -> KVCache:
        dtype = tf.bfloat16 if self._bfloat16_chunks else keys_values.dtype
        empty = tf.raw_ops.EmptyTensorList(
            element_shape=-1, max_num_elements=-1, element_dtype=dtype
        )
        return self._with_chunk(empty, keys_values)

    def open_cache(self, prompts: KVCache | None, batch: tf.Tensor, heads: Heads) -> KVCache:
        if prompts is not None:
            return prompts
        return self.cache_sequences(
            tf.zeros([batch, 0, 2 * heads.key_width], self._activation_dtype), heads
        )

    def cache_step(
        self, cache: KVCache, keys_values: tf.Tensor, metadata: AttentionMetadata, heads: Heads
    ) -> KVCache:
        return self._with_chunk(cache, keys_values)

    def prune(self, caches: list[KVCache], ancestors: tf.Tensor) -> tuple[list[KVCache], tf.Tensor]:
        rows, index = tf.shape(ancestors)[0], tf.shape(ancestors)[1] - _PRUNED_AGE
        dtype = tf.bfloat16 if self._bfloat16_chunks else self._activation_dtype

        def once(_: tf.Tensor, caches: list[KVCache], table: tf.Tensor) -> tuple[Any, ...]:
            kept, renumbered = tf.unique(table[:, index])
            table = tf.where(tf.range(tf.shape(table)[1]) == index, renumbered[:, None], table)
            return False, [_with_rows(each, index, kept, dtype) for each in caches], table

        # A loop of one turn, unlike `tf.cond`, leaves the search fit to run in order.
        due = (index > 0) & (rows >= _PRUNED_ROWS)
        return tf.while_loop(lambda due, *_: due, once, (due, caches, ancestors))[1:]

    def _with_chunk(self, cache: KVCache, chunk: tf.Tensor) -> KVCache:
        if self._bfloat16_chunks:
            chunk = tf.cast(chunk, tf.bfloat16)
        return tf.raw_ops.TensorListPushBack(input_handle=cache, tensor=chunk)

    def attend(
        self,
        query: tf.Tensor,
        cache: KVCache,
        metadata: AttentionMetadata,
        heads: Heads,
        dropout: DropoutFn | None = None,
        with_weights: bool = False,
    ) -> Attended:
        context, weights = library.load().kerasnmt_attend(
            query,
            cache,
            *op_inputs(metadata),
            heads=heads.query,
            key_heads=heads.key,
            with_weights=with_weights,
            by_head=True,
            bfloat16_chunks=self._bfloat16_chunks,
        )
        return Attended(context, weights if with_weights else None)


def op_inputs(metadata: AttentionMetadata) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The ancestors, mask and bias. To the ops, an empty tensor stands for none."""
    ancestors = tf.zeros([0, 0], tf.int32) if metadata.ancestors is None else metadata.ancestors
    return ancestors, metadata.mask, tf.zeros([0, 0, 0]) if metadata.bias is None else metadata.bias


def _with_rows(cache: KVCache, index: tf.Tensor, rows: tf.Tensor, dtype: Any) -> KVCache:
    place = {"input_handle": cache, "index": index}
    chunk = tf.raw_ops.TensorListGetItem(**place, element_shape=-1, element_dtype=dtype)
    return tf.raw_ops.TensorListSetItem(**place, item=tf.gather(chunk, rows))
