"""Beam search as a Keras layer."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from kerasnmt.search.beam_search import BeamSearch, SearchResult, StepFn
from kerasnmt.search.cache import Cache
from kerasnmt.search.settings import SearchSettings


@keras.saving.register_keras_serializable("kerasnmt")
class SequenceBeamSearch(keras.layers.Layer):
    """Finds the best-scoring sequences of any step function. docs/search.md has the rules.

    Args:
        beam_size: Hypotheses kept alive for each sentence; 1 is greedy search.
        alpha: A score is the log-probability divided by ((5 + length) / 6) ** alpha.
        max_decode_length: The longest hypothesis, the end id included.
        min_decode_length: Tokens that must stand before the end id.
        eos_id: The id that ends a hypothesis.
        n_best: Hypotheses returned for each sentence, at most `beam_size`.
        ops: "compiled", "standard" (stock TensorFlow ops only), or "auto".
        banned_ids: Ids that are never generated.
    """

    def __init__(
        self,
        beam_size: int = 4,
        alpha: float = 0.6,
        max_decode_length: int = 64,
        min_decode_length: int = 1,
        eos_id: int = 2,
        n_best: int = 1,
        ops: str = "auto",
        *,
        banned_ids: Sequence[int] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.settings = SearchSettings(
            beam_size=beam_size,
            alpha=alpha,
            max_decode_length=max_decode_length,
            min_decode_length=min_decode_length,
            eos_id=eos_id,
            n_best=n_best,
            ops=ops,
            banned_ids=tuple(banned_ids),
        )
        # The batch shrinks as sentences finish, which XLA cannot compile.
        self.supports_jit = False
        self.built = True

    @classmethod
    def from_settings(cls, settings: SearchSettings) -> "SequenceBeamSearch":
        return cls(**dataclasses.asdict(settings))

    def get_config(self) -> dict[str, Any]:
        settings = dataclasses.asdict(self.settings)
        return {**super().get_config(), **settings, "banned_ids": list(self.settings.banned_ids)}

    def __call__(
        self,
        initial_ids: Any,
        cache: Cache = None,
        *,
        symbols_to_logits_fn: StepFn,
        max_lengths: Any = None,
        padding_value: int = 0,
    ) -> SearchResult:
        """Searches from `initial_ids`, [batch].

        Args:
            cache: Any nest of [batch, ...] tensors, which the step function gets back per beam.
            symbols_to_logits_fn: (ids, step, cache) -> (logits, cache).
            max_lengths: A limit for each sentence, [batch], below `max_decode_length`.
            padding_value: What follows the end of a hypothesis in `ids`.

        Returns:
            `ids` [batch, n_best, time], and `lengths`, `scores` and `finished` [batch, n_best].
        """
        # Keras would cast the cache to the layer's dtype and refuse a None inside it, so it
        # travels in a closure.
        run = functools.partial(self._run, cache, symbols_to_logits_fn, max_lengths, padding_value)
        return super().__call__(tf.cast(initial_ids, tf.int32), run=run)

    def call(self, initial_ids: tf.Tensor, *, run: functools.partial[SearchResult]) -> SearchResult:
        return run(initial_ids)

    def _run(
        self, cache: Cache, step_fn: StepFn, max_lengths: Any, padding: int, initial_ids: tf.Tensor
    ) -> SearchResult:
        if initial_ids.shape.rank != 1:
            raise ValueError(f"initial_ids must have shape [batch], got {initial_ids.shape}")
        limits = tf.fill(tf.shape(initial_ids), self.settings.max_decode_length)
        if max_lengths is not None:
            limits = tf.minimum(limits, tf.maximum(tf.cast(max_lengths, tf.int32), 1))
        return BeamSearch(self.settings, step_fn, initial_ids, limits).run(cache, padding)
