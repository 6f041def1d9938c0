"""The base of the Transformer and the LSTM: the output layer, scoring and the training step."""

import dataclasses
import inspect
from typing import Any

import keras
import tensorflow as tf

from kerasnmt.errors import InputError
from kerasnmt.layers.config import TransformerConfig
from kerasnmt.layers.embedding import Embedding
from kerasnmt.layers.sublayers import AttentionRecorder
from kerasnmt.models.fitting import (
    Logs,
    StepReport,
    needs_keras_losses,
    padded,
    refusing_class_weight,
    step_runner,
    sum_over_replicas,
    unpack_batch,
)
from kerasnmt.models.inputs import (
    AlignedPair,
    Sequences,
    TeacherForced,
    as_labels,
    has_both_sides,
    stated_mask,
    teacher_forced,
)
from kerasnmt.models.lora import AdaptableModel
from kerasnmt.models.loss import (
    NO_PADDING,
    SequenceCrossEntropy,
    mark_padding,
    misalignment,
    token_weights,
)
from kerasnmt.models.predicting import TargetScores
from kerasnmt.ops.cross_entropy import target_log_probs
from kerasnmt.ops.kernels import Kernels
from kerasnmt.ops.standard_kernels import StandardKernels
from kerasnmt.ops.training_kernels import training_kernels
from kerasnmt.runtime.private import apply_summed_gradients, forget_metrics
from kerasnmt.search.layer import SequenceBeamSearch
from kerasnmt.search.stage import SearchResult
from kerasnmt.settings.validation import check_integer, check_number

# The weight of the guided-alignment loss, as in Marian.
_ALIGNMENT_WEIGHT = 0.1
_REPORT = "last_step"


class Network(AdaptableModel):
    """After each training step, `last_step` holds its `StepReport`, for callbacks to read."""

    last_step: StepReport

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
        config = self._make_config(vocab_size, settings)
        super().__init__(config, beam_search, name=name, dtype=dtype)
        self.embedding = Embedding(config, dtype=self.dtype_policy, name="embedding")
        self._make_layers()
        self.trainable = trainable
        self.built = True

    @staticmethod
    def _make_config(vocab_size: int, settings: dict[str, Any]) -> TransformerConfig:
        return TransformerConfig(vocab_size, **settings)

    def _make_layers(self) -> None:
        raise NotImplementedError

    def decode(
        self,
        given: TeacherForced,
        kernels: Kernels,
        training: bool,
        recorder: AttentionRecorder | None = None,
    ) -> tf.Tensor:
        """The decoder's hidden states in a teacher-forced pass."""
        raise NotImplementedError

    def hyperparameters(self) -> dict[str, Any]:
        return dataclasses.asdict(self.config)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.hyperparameters()}

    def call(self, inputs: Any, training: bool = False) -> tf.Tensor | SearchResult:
        if self.config.translates and not has_both_sides(inputs):
            return self.search(inputs)
        given, kernels = teacher_forced(inputs, self.config), StandardKernels(self.compute_dtype)
        as_given = given.shifted.as_given
        logits = self.embedding.logits(as_given(self.decode(given, kernels, training)), kernels)
        return mark_padding(logits, as_given(given.shifted.mask), self.config.padding_value)

    def hidden_states(self, inputs: Any, training: bool = False) -> tf.Tensor:
        """The decoder's output, [batch, target time, hidden], for inputs that give logits."""
        given, kernels = teacher_forced(inputs, self.config), StandardKernels(self.compute_dtype)
        return given.shifted.as_given(self.decode(given, kernels, training))

    def force(self, inputs: Any, kernels: Kernels | None) -> TargetScores:
        kernels = kernels or StandardKernels(self.compute_dtype)
        given = teacher_forced(inputs, self.config)
        if (target := given.target) is None:
            raise InputError("token_log_probs needs the targets, and a dict holds only inputs")
        logits = self.embedding.logits(self.decode(given, kernels, False), kernels)
        log_probs = tf.where(target.mask, target_log_probs(logits, target.ids), 0.0)
        return TargetScores(target.as_given(log_probs), [logits])

    def cross_attention(self, inputs: Any, kernels: Kernels | None = None) -> tf.Tensor:
        """Where in the source the decoder looks as it predicts each token of the target.

        Returns float32 [batch, layers, heads, target time, source time], with 0 at padding.
        """
        if not self.config.translates:
            raise InputError("a language model has no source to attend to")
        return self.decoder_attention(inputs, kernels)

    def decoder_attention(self, inputs: Any, kernels: Kernels | None = None) -> tf.Tensor:
        """`cross_attention`, or for a language model its attention to its own earlier inputs."""
        recorder = AttentionRecorder(range(self.config.decoder_depth))
        given = teacher_forced(inputs, self.config)
        self.decode(given, kernels or StandardKernels(self.compute_dtype), False, recorder)
        predicted = given.shifted.mask[:, None, None, :, None]
        weights = tf.stack(recorder.weights, axis=1) * tf.cast(predicted, tf.float32)
        return (given.source or given.shifted).as_given(given.shifted.as_given(weights, 3), 4)

    def attention_and_logits(
        self, inputs: tuple[Sequences, Sequences], places: tf.Tensor, kernels: Kernels
    ) -> tuple[tf.Tensor, tf.Tensor]:
        recorder = AttentionRecorder(range(self.config.decoder_depth))
        hidden = self.decode(teacher_forced(inputs, self.config), kernels, False, recorder)
        logits = self.embedding.logits(tf.gather_nd(hidden, places)[None], kernels)
        return tf.stack(recorder.weights, axis=1), logits[0]

    fit = refusing_class_weight(AdaptableModel.fit)
    train_on_batch = refusing_class_weight(AdaptableModel.train_on_batch)

    def compile(
        self,
        optimizer: Any = "adam",
        loss: Any = None,
        loss_weights: Any = None,
        metrics: Any = None,
        weighted_metrics: Any = None,
        *args: Any,
        accumulation_steps: int = 1,
        consistency: float = 0.0,
        **kwargs: Any,
    ) -> None:
        """As in Keras. The default loss is cross-entropy that ignores padding.

        `accumulation_steps` takes each batch in that many parts, for the same update in less
        memory. Unlike the optimizer's `gradient_accumulation_steps`, it works under strategies.

        `consistency` is the alpha of R-Drop (Liang et al., 2021): each batch passes twice, and the
        loss includes the divergence between the two.
        """
        check_integer("accumulation_steps", accumulation_steps, 1)
        check_number("consistency", consistency, 0)
        loss = SequenceCrossEntropy() if loss is None else loss
        metrics, weighted_metrics = metrics or None, weighted_metrics or None
        forget_metrics(self)
        super().compile(optimizer, loss, loss_weights, metrics, weighted_metrics, *args, **kwargs)
        self._has_extras = bool(loss_weights or metrics or weighted_metrics)
        self.accumulation_steps, self.consistency = accumulation_steps, consistency
        self._dropout_seed = int(tf.random.uniform([], maxval=2**31 - 1, dtype=tf.int32))
        self._check_fast_path()
        if accumulation_steps > 1:
            self.jit_compile = False

    def get_compile_config(self) -> dict[str, Any] | None:
        config = super().get_compile_config()
        own = ("accumulation_steps", "consistency")
        return config and {**config, **{name: getattr(self, name) for name in own}}

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras leaves a model uncompiled on loading if it has a `compile` of its own.
        self.compile(**keras.saving.deserialize_keras_object(config))
        self.optimizer.build(self.trainable_variables)

    def compute_loss(
        self, x: Any = None, y: Any = None, y_pred: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        if isinstance(y_pred, dict):
            raise InputError("train and evaluate on pairs: model.fit((source, target), target)")
        return super().compute_loss(x, y, y_pred, *args, **kwargs)

    def _needs_logits(self) -> bool:
        """True when the user brings a loss, a metric or a forward pass of their own."""
        own_loss = type(self.loss) is SequenceCrossEntropy
        return not own_loss or self._has_extras or needs_keras_losses(self)

    def _check_fast_path(self, guided: bool = False) -> None:
        features = {
            "consistency": self.consistency,
            "accumulation_steps": self.accumulation_steps > 1,
            "guided alignment": guided,
        }
        for name, used in features.items():
            if used and self._needs_logits():
                raise InputError(
                    f"{name} needs SequenceCrossEntropy, and no metrics or regularisers"
                )

    def train_step(self, data: Any) -> Logs:
        x, y, sample_weight = unpack_batch(data)
        self._check_fast_path(guided=isinstance(x, AlignedPair))
        tokens = self._count(x, y)
        if self._needs_logits():
            with tf.GradientTape() as tape:
                loss = self._loss_from_logits(x, y, sample_weight, training=True)
                scaled = self.optimizer.scale_loss(loss)
            losses, gradients = tf.stack([loss, loss]), self._gradients(tape, scaled)
        else:
            losses, gradients = self._accumulate(x, y, sample_weight, tf.maximum(tokens, 1.0))
        losses, *gradients = sum_over_replicas([losses, *gradients])
        apply_summed_gradients(self.optimizer, gradients, self.trainable_weights)
        norm = tf.linalg.global_norm(gradients) / self.optimizer.scale_loss(1.0)
        report = StepReport(losses[0], losses[1], tokens, norm)
        return {**self._logs(report.loss, tokens), _REPORT: report}

    def test_step(self, data: Any) -> Logs:
        x, y, sample_weight = unpack_batch(data)
        loss = self._loss_from_logits(x, y, sample_weight, training=False)
        return self._logs(sum_over_replicas(loss), self._count(x, y))

    def _labels(self, x: Any, y: Any) -> Sequences | None:
        """The tokens that count. None if `y` is not ids, but what a user's own loss reads."""
        own = isinstance(self.loss, SequenceCrossEntropy)
        if not (own or (len(y.shape) == 2 and "int" in str(y.dtype))):
            return None
        labels = as_labels(y, self.config.padding_value)
        counted = labels.mask
        if own and self.loss.padding_value is not None:
            counted &= as_labels(y, self.loss.padding_value).mask
        if (stated := stated_mask(x)) is not None:
            counted &= stated
        return Sequences(labels.ids, counted)

    def _count(self, x: Any, y: Any) -> tf.Tensor:
        """The number of tokens, or of sentences if `y` is not ids, over all replicas."""
        labels = self._labels(x, y)
        count = tf.shape(y)[0] if labels is None else tf.math.count_nonzero(labels.mask)
        return sum_over_replicas(tf.cast(count, tf.float32))

    def _loss_from_logits(self, x: Any, y: Any, sample_weight: Any, training: bool) -> tf.Tensor:
        logits, labels = self(x, training=training), self._labels(x, y)
        targets, sample_weight = padded(y, self.config.padding_value), padded(sample_weight, 0)
        if labels is not None and tf.is_tensor(logits) and len(logits.shape) == 3:
            logits, targets = mark_padding(logits, labels.mask, NO_PADDING), labels.ids
            # Keras's losses and metrics cannot apply a sentence's weight to its tokens.
            sample_weight = None if sample_weight is None else token_weights(labels, sample_weight)
        # With a padding_value of its own, our loss needs a ragged target's lengths.
        own = isinstance(self.loss, SequenceCrossEntropy)
        told = "training" in inspect.signature(self.compute_loss).parameters
        mode = {"training": training} if told else {}
        loss = self.compute_loss(x, y if own else targets, logits, sample_weight, **mode)
        self.compute_metrics(x, targets, logits, sample_weight)
        return loss

    def _gradients(self, tape: tf.GradientTape, loss: tf.Tensor) -> list[tf.Tensor]:
        found = tape.gradient(loss, self.trainable_weights, unconnected_gradients="zero")
        return [tf.convert_to_tensor(gradient) for gradient in found]

    def _accumulate(
        self, x: Any, y: tf.Tensor, sample_weight: Any, tokens: tf.Tensor
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """This replica's share of both losses, float32 [2], and of the gradients."""
        parts, batch = self.accumulation_steps, (x, y, sample_weight)
        replica = tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group, tf.int64)
        step = tf.cast(self.optimizer.iterations, tf.int64)

        def take(part: Any, rows: Any) -> tuple[tf.Tensor, list[tf.Tensor]]:
            inputs, given, scale = rows
            targets = self._labels(inputs, given)
            assert targets is not None
            weights = token_weights(targets, padded(scale, 0)) / tokens
            stream = replica * parts + tf.cast(part, tf.int64)
            seed = tf.stack([self._dropout_seed + stream * 2**31, step])
            with tf.GradientTape() as tape:
                loss, plain = self._summed_losses(inputs, targets.ids, weights, seed)
                scaled = self.optimizer.scale_loss(loss)
            return tf.stack([loss, plain]), self._gradients(tape, scaled)

        def add(part: tf.Tensor, totals: Any) -> Any:
            rows = tf.nest.map_structure(lambda a: a if a is None else a[part::parts], batch)
            found = take(part, rows)
            return part + 1, tf.nest.map_structure(tf.add, totals, found)

        if parts == 1:
            return take(0, batch)
        zeros = (tf.zeros([2]), [tf.zeros(w.shape, w.dtype) for w in self.trainable_weights])
        _, totals = tf.while_loop(lambda n, _: n < parts, add, (0, zeros), parallel_iterations=1)
        return totals

    def _summed_losses(
        self, inputs: Any, targets: tf.Tensor, weights: tf.Tensor, seed: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The weighted sums of the smoothed and the plain cross-entropy. `seed` is for dropout."""
        ops = "standard" if self.jit_compile else self.beam_search.settings.ops
        kernels = training_kernels(ops, self.dtype_policy, seed, self.config.attention_dropout)
        smoothing = self.loss.label_smoothing
        if self.consistency:
            # Each sentence comes twice, and so meets two different dropouts.
            inputs, targets, weights = tf.nest.map_structure(
                lambda rows: tf.concat([rows, rows], 0), (inputs, targets, weights / 2)
            )
        recorder = AttentionRecorder(range(self.config.decoder_depth)[-1:])
        guided = isinstance(inputs, AlignedPair)
        given = teacher_forced(inputs, self.config)
        targets, weights = map(given.shifted.aligned, (targets, weights))
        hidden = self.decode(given, kernels, True, recorder if guided else None)
        logits = self.embedding.capped(kernels.dense(hidden, self.embedding.dense_weights()))
        loss, plain = kernels.summed_losses(logits, targets, weights, smoothing, self.consistency)
        if guided:
            astray = misalignment(recorder.weights[0][:, 0], inputs.links)
            loss += _ALIGNMENT_WEIGHT * tf.reduce_sum(weights * astray)
        return loss, plain

    def _logs(self, loss: tf.Tensor, count: tf.Tensor) -> Logs:
        tracker = next(metric for metric in self.metrics if metric.name == "loss")
        tracker.update_state(loss, count)
        return self.get_metrics_result()

    def make_train_function(self, force: bool = False) -> None:
        if self.config.quantized:
            stored = self.config.precision
            raise InputError(f"{stored} weights cannot be trained; train model.as_float32()")
        if self.train_function is None or force:
            if not self.trainable_weights:
                raise InputError("every weight is frozen, so there is nothing to train")
            run = step_runner(self, self.train_step)

            def train_function(iterator: Any) -> Logs:
                logs = run(iterator)
                # Set directly, or Keras would track the report as part of the model.
                self.__dict__[_REPORT] = logs.pop(_REPORT, None)
                return logs

            self.train_function = train_function

    def make_test_function(self, force: bool = False) -> None:
        if self.test_function is None or force:
            self.test_function = step_runner(self, self.test_step)
