"""The Transformer as a step function with a key-value cache.

Each step adds a chunk of keys and values to the cache, with a row for every beam. A beam's history
is its row of the ancestor table, which names the row that it reads in each chunk. So the search
reorders that table, and never the keys and values. Those that no beam descends from are freed.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from kerasnmt.layers.embedding import Embedding
from kerasnmt.layers.fusing import for_steps
from kerasnmt.layers.packing import Packing
from kerasnmt.layers.stack import Stack
from kerasnmt.layers.sublayers import AttentionInputs, AttentionRecorder
from kerasnmt.models.inputs import Sequences
from kerasnmt.ops.kernels import AttentionMetadata, Kernels, KVCache, Sifting
from kerasnmt.search.cache import Cache, PerSentence
from kerasnmt.search.loop import growing
from kerasnmt.search.scorers import ATTENTION, SOURCE_MASK, StepFn, WeightedLogits


class SourceCache(NamedTuple):
    """The encoded source, as the keys and values that each decoder block attends to."""

    mask: tf.Tensor  # bool [rows, 1, source time]
    ancestors: tf.Tensor  # int32 [rows, 1]: the sentence's row when it was encoded
    kv_caches: PerSentence  # of a KVCache for each block

    @classmethod
    def of(cls, source: AttentionInputs) -> "SourceCache":
        mask = source.metadata.mask
        return cls(mask, _own_rows(mask), PerSentence(list(source.kv_caches or ())))

    def inputs(self, recorder: AttentionRecorder | None) -> AttentionInputs:
        metadata = AttentionMetadata(self.mask, ancestors=self.ancestors)
        return AttentionInputs(metadata, self.kv_caches.value, recorder)


class DecoderCache(NamedTuple):
    mask: tf.Tensor  # bool [rows, 1, prompt time + steps]
    positions: tf.Tensor  # int32 [rows, 1], of the next input
    ancestors: tf.Tensor  # int32 [rows, 1 + steps]
    kv_caches: PerSentence  # of a KVCache for each block
    source: SourceCache | None


class RecurrentCache(NamedTuple):
    cells: list[tf.Tensor]  # float32 [rows, 1, hidden] for each block
    position: tf.Tensor  # int32 [], of the next input
    source: SourceCache


class SearchStart(NamedTuple):
    """What `start_decoding` returns: the arguments of a `SequenceBeamSearch`."""

    initial_ids: tf.Tensor  # int32 [batch]
    cache: Cache
    symbols_to_logits_fn: StepFn


class StepOptions(NamedTuple):
    """The kernels that a step function runs on, and which of its outputs the search needs."""

    kernels: Kernels
    outputs: tf.Tensor | None = None  # int32 [n]: the only ids that get logits
    attention: bool = False
    needed: tf.RaggedTensor | None = None  # int32: each sentence's places in `outputs`
    sifting: Sifting | None = None

    def recorder(self, block: int) -> AttentionRecorder | None:
        return AttentionRecorder([block]) if self.attention else None

    def step_output(
        self, logits: tf.Tensor | WeightedLogits, cache: Cache, source: AttentionInputs | None
    ) -> tuple[Any, ...]:
        """What a step function returns, from logits [rows, 1, vocab]."""
        if not isinstance(logits, WeightedLogits):
            logits = tf.cast(tf.squeeze(logits, 1), tf.float32)
        if source is None or source.recorder is None:
            return logits, cache
        attention = tf.reduce_mean(source.recorder.weights[0], axis=[1, 2])
        return (
            logits,
            cache,
            {ATTENTION: attention, SOURCE_MASK: tf.squeeze(source.metadata.mask, 1)},
        )


class StepDecoder:
    def __init__(self, embedding: Embedding, decoder: Stack, options: StepOptions) -> None:
        self._embedding, self._decoder, self._kernels = embedding, decoder, options.kernels
        self._config, self._options = decoder.config, options
        self._output = embedding.dense_weights(options.outputs)
        # A cap would make a possible token of an impossible one.
        self._may_skip = self._config.translates and self._config.logit_cap is None
        if self._may_skip:
            self._output = self._output._replace(needed=options.needed)
        dense = [*decoder.step_weights(), self._output]
        self._kernels.prepare(dense, [*embedding.weights, *decoder.norm_weights()])
        self._blocks = [for_steps(each, self._config, self._kernels) for each in decoder.blocks]

    def after_source(self, source: AttentionInputs) -> SearchStart:
        batch = tf.shape(source.metadata.mask)[0]
        start = tf.fill([batch], self._config.decoder_start_id)
        if self._config.recurs:
            cells = [tf.zeros([batch, 1, self._config.hidden_size])] * self._config.decoder_depth
            return SearchStart(
                start, RecurrentCache(cells, tf.constant(0), SourceCache.of(source)), self._recur
            )
        no_prompts = [None] * self._config.decoder_depth
        return self._decoding(start, tf.zeros([batch, 0], tf.bool), no_prompts, source)

    def after_prompts(self, prompts: Sequences) -> SearchStart:
        """Reads right-padded prompts in one pass. Each one's last id is the search's initial id."""
        columns, lengths = tf.range(tf.shape(prompts.ids)[1]), prompts.lengths
        start = self._config.decoder_start_id
        inputs = tf.pad(prompts.ids, [[0, 0], [1, 0]], constant_values=start)
        if not self._config.start_prompts:
            inputs = tf.where(lengths[:, None] > 0, tf.roll(inputs, -1, axis=1), start)
            lengths = tf.maximum(lengths - 1, 0)
        # AlignedPair to the right, all prompts are equally far from the tokens that follow.
        positions = columns - (tf.size(columns) - lengths[:, None])
        aligned = tf.gather(inputs, tf.maximum(positions, 0), batch_dims=1)
        mask = (positions >= 0)[:, None, :] & (columns <= columns[:, None])
        packing = Packing.of_prompts(inputs[:, :-1], positions)
        _, kv_caches = self._decoder(
            self._embedding(aligned, kernels=self._kernels),
            own=AttentionInputs(self._decoder.metadata(mask, positions), packing=packing),
            kernels=self._kernels,
        )
        last = tf.gather(inputs, lengths, batch_dims=1)
        return self._decoding(last, positions >= 0, kv_caches, None)

    def _decoding(
        self,
        initial_ids: tf.Tensor,
        prompt_mask: tf.Tensor,
        prompts: list[KVCache | None],
        source: AttentionInputs | None,
    ) -> SearchStart:
        batch, heads = tf.size(initial_ids), self._config.heads
        cache = DecoderCache(
            mask=growing(prompt_mask[:, None]),
            positions=tf.math.count_nonzero(prompt_mask, axis=1, keepdims=True, dtype=tf.int32),
            ancestors=growing(_own_rows(initial_ids)),
            kv_caches=PerSentence([self._kernels.open_cache(p, batch, heads) for p in prompts]),
            source=None if source is None else SourceCache.of(source),
        )
        return SearchStart(initial_ids, cache, self._step)

    def _step(self, ids: tf.Tensor, _: tf.Tensor, cache: DecoderCache) -> tuple[Any, ...]:
        mask = tf.pad(cache.mask, [[0, 0], [0, 0], [0, 1]], constant_values=True)
        ancestors = tf.concat([cache.ancestors, _own_rows(ids)], axis=1)
        metadata = self._decoder.metadata(mask, cache.positions, ancestors)
        own = AttentionInputs(metadata, cache.kv_caches.value)
        logits, kv_caches, source = self._run(ids, own, cache.source)
        kv_caches, ancestors = self._kernels.prune(kv_caches, ancestors)
        after = DecoderCache(
            mask, cache.positions + 1, ancestors, PerSentence(kv_caches), cache.source
        )
        return self._options.step_output(logits, after, source)

    def _recur(self, ids: tf.Tensor, _: tf.Tensor, cache: RecurrentCache) -> tuple[Any, ...]:
        own = AttentionInputs(AttentionMetadata(cache.source.mask, cache.position), cache.cells)
        logits, cells, source = self._run(ids, own, cache.source)
        after = RecurrentCache(cells, cache.position + 1, cache.source)
        return self._options.step_output(logits, after, source)

    def _run(
        self, ids: tf.Tensor, own: AttentionInputs, source_cache: SourceCache | None
    ) -> tuple[tf.Tensor | WeightedLogits, list[KVCache], AttentionInputs | None]:
        # The last block's attention spreads over more of the source than the one before it.
        recorder = self._options.recorder(max(self._config.decoder_depth - 2, 0))
        source = None if source_cache is None else source_cache.inputs(recorder)
        latest = ids[:, -1:]
        latest.set_shape([None, 1])  # A known size spares every layer the ops that would ask.
        x = self._embedding(latest, kernels=self._kernels)
        hidden, caches = self._decoder(
            x, own=own, source=source, kernels=self._kernels, blocks=self._blocks
        )
        return self._logits(hidden, source_cache), caches, source

    def _logits(self, hidden: tf.Tensor, source: SourceCache | None) -> tf.Tensor | WeightedLogits:
        kernels, output, sifting = self._kernels, self._output, self._options.sifting
        if source is not None and self._may_skip:
            if (listed := kernels.listed_logits(hidden, output, source.ancestors)) is not None:
                return WeightedLogits((tf.squeeze(listed, 1),), (1.0,), restricted=True)
            likely = sifting and kernels.sifted_log_probs(hidden, output, sifting, source.ancestors)
            if likely is not None:
                return WeightedLogits((likely,), (1.0,), normalized=True)
        return self._embedding.capped(kernels.dense(hidden, output))


def _own_rows(batch: tf.Tensor) -> tf.Tensor:
    """int32 [rows, 1]."""
    return tf.reshape(tf.range(tf.shape(batch)[0]), [-1, 1])
