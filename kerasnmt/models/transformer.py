"""The Transformer, for translation and for language modelling."""

import dataclasses
from typing import Any

import keras
import tensorflow as tf

from kerasnmt.layers.config import TransformerConfig
from kerasnmt.layers.embedding import Embedding
from kerasnmt.layers.stack import Stack
from kerasnmt.layers.sublayers import Context
from kerasnmt.models.decoding import Decoding, StepDecoder
from kerasnmt.models.inputs import as_ids, is_pair
from kerasnmt.models.loss import SequenceCrossEntropy, token_losses
from kerasnmt.models.predicting import SearchingModel
from kerasnmt.ops.choice import inference_kernels
from kerasnmt.ops.kernels import Kernels, View
from kerasnmt.ops.standard_kernels import StandardKernels
from kerasnmt.ops.training_kernels import training_kernels
from kerasnmt.search.beam_search import SearchResult
from kerasnmt.search.layer import SequenceBeamSearch


@keras.saving.register_keras_serializable("kerasnmt")
class Transformer(SearchingModel):
    """Ids in, ids out. docs/models.md describes it.

    A translation model maps `(source, target)` to logits [batch, target time, vocab], and a source
    alone to the result of `beam_search`. A language model maps ids to logits, and continues
    prompts with `generate`. Targets end in the end id; the model shifts them right itself.

    Args:
        vocab_size: The number of ids, shared by source and target.
        beam_search: The search layer; by default `SequenceBeamSearch()`.
        **settings: Any other field of `TransformerConfig`.
    """

    def __init__(
        self,
        vocab_size: int,
        *,
        beam_search: SequenceBeamSearch | None = None,
        name: str | None = None,
        dtype: Any = None,
        trainable: bool = True,
        **settings: Any,
    ) -> None:
        config = TransformerConfig(vocab_size, **settings)
        super().__init__(config, beam_search, name=name, dtype=dtype)
        policy = self.dtype_policy
        self.embedding = Embedding(config, dtype=policy, name="embedding")
        self.encoder = (
            Stack(config, is_decoder=False, dtype=policy, name="encoder")
            if config.translates
            else None
        )
        self.decoder = Stack(config, is_decoder=True, dtype=policy, name="decoder")
        self.trainable = trainable
        self.built = True

    def get_config(self) -> dict[str, Any]:
        search = self.beam_search.get_config()
        return {**super().get_config(), **dataclasses.asdict(self.config), "beam_search": search}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "Transformer":
        arguments = cls.constructor_arguments(config)
        arguments["beam_search"] = SequenceBeamSearch.from_config(arguments["beam_search"])
        return cls(**arguments)

    def compile(self, optimizer: Any = "adam", loss: Any = None, *args: Any, **kwargs: Any) -> None:
        """As in Keras. The default loss is cross-entropy that ignores padding."""
        if loss is None:
            loss = SequenceCrossEntropy(self.config.padding_value)
        super().compile(optimizer, loss, *args, **kwargs)

    def call(self, inputs: Any, training: bool = False) -> tf.Tensor | SearchResult:
        if self.config.translates and not is_pair(inputs):
            return self.search(inputs)
        kernels = StandardKernels(self.compute_dtype)
        return self.embedding.logits(self._hidden_states(inputs, kernels, training), kernels)

    def hidden_states(self, inputs: Any, training: bool = False) -> tf.Tensor:
        """The decoder's output, [batch, target time, hidden], for inputs that give logits."""
        return self._hidden_states(inputs, StandardKernels(self.compute_dtype), training)

    def summed_losses(
        self, inputs: Any, targets: tf.Tensor, weights: tf.Tensor, smoothing: float, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        ops = "standard" if self.jit_compile else self.beam_search.settings.ops
        kernels = training_kernels(ops, self.dtype_policy, seed, self.config.attention_dropout)
        hidden = self._hidden_states(inputs, kernels, True)
        logits = kernels.dense(hidden, self.embedding.dense_weights())
        return kernels.summed_losses(logits, tf.cast(targets, tf.int32), weights, smoothing)

    def token_log_probs(self, inputs: Any, kernels: Kernels | None = None) -> tf.Tensor:
        """Each target token's log-probability, [batch, target time]; 0 at padding."""
        kernels = kernels or StandardKernels(self.compute_dtype)
        target = self._source_and_target(inputs)[1]
        logits = self.embedding.logits(self._hidden_states(inputs, kernels, False), kernels)
        return tf.where(target != self.config.padding_value, -token_losses(logits, target), 0.0)

    def start_decoding(self, ids: Any, kernels: Kernels | None = None) -> Decoding:
        """Reads sources or prompts, and returns initial ids, a cache and a step function."""
        kernels = kernels or inference_kernels(self.beam_search.settings.ops, self.dtype_policy)
        ids = as_ids(ids, self.config.padding_value)
        decoder = StepDecoder(self.embedding, self.decoder, kernels)
        if self.config.translates:
            return decoder.after_source(self._encode(ids, kernels, False))
        return decoder.after_prompts(ids)

    def _source_and_target(self, inputs: Any) -> tuple[tf.Tensor | None, tf.Tensor]:
        padding = self.config.padding_value
        if is_pair(inputs) != self.config.translates:
            wanted = "a (source, target) pair" if self.config.translates else "one tensor of ids"
            raise ValueError(f"a {self.config.transformer_type} model needs {wanted} here")
        if self.config.translates:
            return as_ids(inputs[0], padding), as_ids(inputs[1], padding)
        return None, as_ids(inputs, padding)

    def _encode(self, source: tf.Tensor, kernels: Kernels, training: bool) -> Context:
        assert self.encoder is not None
        positions = tf.range(tf.shape(source)[1])
        visible = (source != self.config.padding_value)[:, None, :]
        encoded, _ = self.encoder(
            self.embedding(source, kernels=kernels),
            positions=positions,
            own=Context(self.encoder.view(visible, positions, positions)),
            kernels=kernels,
            training=training,
        )
        return Context(View(visible), self.decoder.remember_source(encoded, kernels))

    def _hidden_states(self, inputs: Any, kernels: Kernels, training: bool) -> tf.Tensor:
        source, target = self._source_and_target(inputs)
        padding = self.config.padding_value
        shifted = tf.pad(target, [[0, 0], [1, 0]], constant_values=padding)[:, :-1]
        positions = tf.range(tf.shape(target)[1])
        causal = (positions <= positions[:, None])[None]
        hidden, _ = self.decoder(
            self.embedding(shifted, kernels=kernels),
            positions=positions,
            own=Context(self.decoder.view(causal, positions, positions)),
            source=None if source is None else self._encode(source, kernels, training),
            kernels=kernels,
            training=training,
        )
        return hidden
