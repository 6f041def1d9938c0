"""`predict`, `generate` and `export` for a model that can start a search."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from kerasnmt.errors import InputError
from kerasnmt.layers.config import TransformerConfig
from kerasnmt.layers.freezing import set_trainable_parts, trainable_parts
from kerasnmt.layers.quantizing import copy_weights, matrices, take_layers
from kerasnmt.layers.weighted import unfilled_weights
from kerasnmt.models.decoding import SearchStart, StepOptions
from kerasnmt.models.inputs import Sequences, as_sequences, is_pair, lists_as_array
from kerasnmt.models.stored import StoredModel
from kerasnmt.ops.choice import inference_kernels, resolve
from kerasnmt.ops.kernels import Kernels
from kerasnmt.runtime.forking import refuse_a_forked_child
from kerasnmt.runtime.tracing import TraceCache
from kerasnmt.saved_model.ids import export_ids
from kerasnmt.search.layer import SequenceBeamSearch
from kerasnmt.search.plan import SearchInputs, plan_sifting
from kerasnmt.search.scorers import ATTENTION, StepOutput
from kerasnmt.search.stage import SearchResult
from kerasnmt.settings.runtime import ROUNDED_PRECISIONS
from kerasnmt.settings.search import SearchSettings
from kerasnmt.settings.special_tokens import SpecialTokens
from kerasnmt.settings.validation import check_choice, check_integer


class TargetScores(NamedTuple):
    """What a model makes of given targets."""

    log_probs: tf.Tensor  # [batch, target time], of each token; 0 at padding
    logits: list[tf.Tensor]  # [batch, target time, vocab] for each network, padded on the right


class SearchingModel(StoredModel):
    """The base of the networks and of `Ensemble`. A subclass implements `start_decoding`."""

    jit_compile: bool
    optimizer: Any
    train_function: Callable[[Any], Any] | None
    test_function: Callable[[Any], Any] | None
    lora_rank: int | None = None
    _takes_any_rows = False  # See `SearchInputs.any_rows`.

    def __init__(
        self, config: TransformerConfig, beam_search: SequenceBeamSearch | None, **kwargs: Any
    ) -> None:
        refuse_a_forked_child()
        super().__init__(**kwargs)
        self.config = config
        self.beam_search = SequenceBeamSearch() if beam_search is None else beam_search
        # Left as it is, the layer would take XLA from training too. See make_predict_function.
        self.beam_search.supports_jit = True
        self._traces = TraceCache()
        self._predicts_with = self.beam_search.settings
        end = max(self.beam_search.settings.ends)
        if beam_search is not None and end >= config.vocab_size:
            raise InputError(f"eos_id={end} must be below vocab_size={config.vocab_size}")

    def get_config(self) -> dict[str, Any]:
        config = {**super().get_config(), "beam_search": self.beam_search.get_config()}
        # Left out if it is empty, so that earlier releases can open the file.
        parts = trainable_parts(self)
        return {**config, "trainable_parts": parts} if parts else config

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        arguments = cls.constructor_arguments(config)
        arguments["beam_search"] = SequenceBeamSearch.from_config(arguments["beam_search"])
        parts = arguments.pop("trainable_parts", {})
        model = cls(**arguments)
        set_trainable_parts(model, parts)
        return model

    @property
    def special_tokens(self) -> SpecialTokens:
        config, ends = self.config, self.beam_search.settings.ends
        return SpecialTokens(config.padding_value, config.decoder_start_id, ends)

    @property
    def has_optimizer(self) -> bool:
        return self.compiled

    def merged(self) -> Self:
        """A plain copy with its LoRA adapter added into its weights, or itself if it has none."""
        return self

    def as_int8(self) -> Self:
        """A copy whose matrices are stored as int8. It decodes and scores, but does not train."""
        return self.stored_as("int8")

    def as_int4(self) -> Self:
        """The same with 4 bits for most matrices."""
        return self.stored_as("int4")

    def as_float32(self) -> Self:
        """A copy that trains, with the values that the rounded matrices stand for."""
        return self.stored_as("float32")

    def stored_as(self, precision: str) -> Self:
        plain = self.merged()
        with unfilled_weights():
            copy = plain.like(precision)
        copy_weights(plain, copy)
        return copy

    def like(self, precision: str) -> Self:
        """A new network with these settings, whose matrices are stored in `precision`."""
        wanted = self.config.stored_as(precision)
        form = {"quantized": wanted.quantized, "block_bits": wanted.block_bits}
        return self.from_config({**self.get_config(), **form})

    def quantize(
        self, mode: str | None = None, config: Any = None, filters: Any = None, verbose: bool = True
    ) -> None:
        """Stores the matrices as int8 or int4, in place. `as_int8` makes a copy instead."""
        if mode not in ROUNDED_PRECISIONS or config is not None or filters is not None:
            raise InputError(
                f'quantize takes mode="int8" or "int4", and no config or filters, got {mode=}'
            )
        if self.config.quantized:
            stored = self.config.precision
            raise InputError(f"quantize needs float weights, and these are {stored} already")
        copy = self.stored_as(mode)
        take_layers(self, copy)
        self.config, self.lora_rank = copy.config, None
        self._weights_changed()
        self.quantization_summary(verbose)

    def _weights_changed(self) -> None:
        self._traces.clear()
        self.train_function = self.test_function = self.predict_function = None
        if self.compiled:
            # The old one was built for other weights.
            self.optimizer = self.optimizer.from_config(self.optimizer.get_config())
            self.optimizer.build(self.trainable_variables)

    def count_params(self) -> int:
        """As in Keras, but a rounded matrix counts as the floats that it stands for."""
        own = matrices(self)
        stored = sum(math.prod(each.shape) for matrix in own for each in matrix.variables)
        return super().count_params() - stored + sum(math.prod(each.shape) for each in own)

    def quantization_summary(self, verbose: bool = True) -> str:
        count = sum(math.prod(each.shape) for each in matrices(self) if each.is_rounded)
        summary = f"{count:,} of the {self.count_params():,} weights of {self.name} are rounded"
        if verbose:
            print(summary)
        return summary

    def room_after(self, given: Sequences) -> tf.Tensor | None:
        """int32 [batch]: how many tokens can follow each source or prompt, if there is a limit."""
        config = self.config
        if config.max_positions is None:
            return None
        used = 0 * given.lengths if config.translates else given.lengths
        return config.max_positions - (used if config.start_prompts else tf.maximum(used - 1, 0))

    def token_log_probs(self, inputs: Any, kernels: Kernels | None = None) -> tf.Tensor:
        """Each target token's log-probability, [batch, target time]; 0 at padding."""
        return self.force(inputs, kernels).log_probs

    def force(self, inputs: Any, kernels: Kernels | None) -> TargetScores:
        raise NotImplementedError

    def cross_attention(self, inputs: Any, kernels: Kernels | None = None) -> tf.Tensor:
        raise NotImplementedError

    def attention_and_logits(
        self, inputs: tuple[Sequences, Sequences], places: tf.Tensor, kernels: Kernels
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """From one pass over right-padded pairs: `cross_attention`, with any values at padding,
        and the logits [n, vocab] at `places` [n, 2] of the targets."""
        raise NotImplementedError

    def start_decoding(
        self, ids: Any, kernels: Kernels | None = None, **options: Any
    ) -> SearchStart:
        """Reads sources or prompts, and returns initial ids, a cache and a step function.

        `options` are the other fields of `StepOptions`.
        """
        raise NotImplementedError

    def _step_options(self, kernels: Kernels | None, options: dict[str, Any]) -> StepOptions:
        ops = self.beam_search.settings.ops
        return StepOptions(kernels or inference_kernels(resolve(ops), self.dtype_policy), **options)

    def search(
        self,
        ids: Any,
        *,
        settings: SearchSettings | None = None,
        kernels: Kernels | None = None,
        attention: bool = False,
        openings: tf.Tensor | None = None,
        **inputs: Any,
    ) -> SearchResult:
        """Translates sources or continues prompts, as tensors. It runs inside `tf.function`.

        Args:
            attention: Adds `attention`, [batch, n_best, time, source time], to the result.
            openings: int32 [batch, n], with n fixed. The decoder reads these ids before the search
                begins, so they are in no result or score.
            **inputs: Any field of `SearchInputs`.
        """
        layer = self.beam_search if settings is None else SequenceBeamSearch.from_settings(settings)
        attends = attention or layer.settings.coverage_penalty > 0
        if attends and not self.config.translates:
            raise InputError("alignments and coverage_penalty need a translation model")
        shortlist = inputs.get("output_ids")
        runtime = inputs["runtime"] = inputs.get("runtime") or resolve(layer.settings.ops)
        initial_ids, cache, step_fn = self.start_decoding(
            ids,
            kernels or inference_kernels(runtime, self.dtype_policy),
            outputs=shortlist and shortlist.ids,
            attention=attends,
            needed=shortlist and shortlist.own_columns(),
            sifting=plan_sifting(layer.settings, SearchInputs(**inputs)),
        )
        opening = [] if openings is None else tf.unstack(openings, axis=1)
        for given in opening:
            cache = StepOutput.read(step_fn(initial_ids[:, None], tf.constant(0), cache)).cache
            initial_ids = given
        inputs["extras"] = {ATTENTION: tf.TensorSpec([None])} if attends else {}
        inputs.setdefault("any_rows", self._takes_any_rows)
        padding = self.config.padding_value
        read = as_sequences(ids, padding)
        if (room := self.room_after(read)) is not None:
            room -= len(opening)
            wished = room if inputs.get("max_lengths") is None else inputs["max_lengths"]
            inputs["max_lengths"] = tf.minimum(room, tf.cast(wished, tf.int32))
        found = layer(
            initial_ids, cache, symbols_to_logits_fn=step_fn, padding_value=padding, **inputs
        )
        if attention:
            return {**found, ATTENTION: read.as_given(found[ATTENTION], axis=3)}
        return {key: value for key, value in found.items() if key != ATTENTION}

    def export(
        self, filepath: str | os.PathLike[str], format: str = "tf_saved_model", **options: Any
    ) -> Path:
        """Writes the next numbered SavedModel under `filepath`. See docs/serving.md."""
        check_choice("format", format, ["tf_saved_model"])
        options.pop("verbose", None)
        return export_ids(self.merged(), filepath, **options)

    def generate(self, prompts: Any, batch_size: int = 32) -> dict[str, np.ndarray]:
        """Continues prompts of mixed lengths. The result holds the continuations alone."""
        if self.config.translates:
            raise InputError("generate needs a language model; use predict to translate")
        refuse_a_forked_child()
        check_integer("batch_size", batch_size, 1)
        padding = self.config.padding_value
        given = as_sequences(lists_as_array(prompts, padding), padding)
        search = self._traces.get(
            self.beam_search.settings,
            lambda ids, mask: self.search(Sequences(ids, mask)),
            tf.TensorSpec([None, None], tf.int32),
            tf.TensorSpec([None, None], tf.bool),
        )
        batches = (slice(n, n + batch_size) for n in range(0, len(given.ids) or 1, batch_size))
        found = [self._widen(search(given.ids[rows], given.mask[rows])) for rows in batches]
        return _trim(tf.nest.map_structure(lambda *parts: np.concatenate(parts), *found))

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """As in Keras, but always dense: one array of logits, or one array for each result key."""
        return self._predicted(super().predict, x, *args, **kwargs)

    def predict_on_batch(self, x: Any) -> Any:
        return self._predicted(super().predict_on_batch, x)

    def _predicted(self, predict: Callable[..., Any], x: Any, *args: Any, **kwargs: Any) -> Any:
        refuse_a_forked_child()
        padding = self.config.padding_value
        if is_pair(x):
            x = tuple(lists_as_array(side, padding) for side in x)
        else:
            x = lists_as_array(x, padding)
        first = tf.nest.flatten(x)[0]
        if getattr(first, "shape", (None,))[0] == 0:
            return tf.nest.map_structure(np.asarray, self(x))
        found = predict(x, *args, **kwargs)
        if isinstance(found, tf.RaggedTensor):
            return found.to_tensor().numpy()
        return _trim(found) if isinstance(found, dict) else found

    def predict_step(self, data: Any) -> tf.Tensor | SearchResult:
        found = super().predict_step(data)
        return self._widen(found) if isinstance(found, dict) else found

    def _widen(self, found: SearchResult) -> SearchResult:
        """Pads the ids to the length limit, so that batches concatenate."""
        missing = self.beam_search.settings.max_decode_length - tf.shape(found["ids"])[2]
        padding = [[0, 0], [0, 0], [0, missing]]
        ids = tf.pad(found["ids"], padding, constant_values=self.config.padding_value)
        return {**found, "ids": ids}

    def make_predict_function(self, force: bool = False) -> Any:
        force |= self._predicts_with != self.beam_search.settings
        self._predicts_with = self.beam_search.settings
        # Keras decides on XLA once for training and prediction. Training may have it; the search,
        # whose batch shrinks as it goes, may not.
        chosen, self.jit_compile = self.jit_compile, False
        try:
            return super().make_predict_function(force)
        finally:
            self.jit_compile = chosen


def restore_model(stored: dict[str, Any]) -> SearchingModel:
    """An uncompiled model. Keras's own deserializer would import whatever the file names."""
    name = stored.get("registered_name")
    kind = keras.saving.get_registered_object(name)
    if not (isinstance(kind, type) and issubclass(kind, SearchingModel)):
        raise InputError(f"its model is of unknown class {name}")
    return kind.from_config(stored["config"])


def _trim(found: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {**found, "ids": found["ids"][:, :, : found["lengths"].max(initial=0)]}
