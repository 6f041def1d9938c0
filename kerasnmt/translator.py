"""A model together with its tokenizer: text in, text out."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from kerasnmt.checks import check_choice, check_integer
from kerasnmt.models.predicting import SearchingModel
from kerasnmt.models.stored import StoredModel
from kerasnmt.ops.choice import PRECISIONS
from kerasnmt.text import screening
from kerasnmt.text.lines import MAX_LINE_CHARACTERS
from kerasnmt.text.screening import RefusedText, Tokenized
from kerasnmt.text.tokenizer import Tokenizer
from kerasnmt.tracing import TraceCache
from kerasnmt.translation.batching import Progress, Row, as_strings, plan_batches, run_batches
from kerasnmt.translation.hypothesis import Hypothesis, read_hypotheses
from kerasnmt.translation.options import Options
from kerasnmt.translation.pipeline import Pipeline

_TEXTS = tf.TensorSpec([None], tf.string)


@keras.saving.register_keras_serializable("kerasnmt")
class Translator(StoredModel):
    """Translates, scores and generates text. docs/translating.md describes it.

    Its methods take the fields of `Options` as keyword arguments, and may be called from several
    threads at once.

    Args:
        model: A translation or language model. Train it with `translator.model.fit`.
        tokenizer: Maps text to the model's ids.
        max_source_length: The most tokens in one sentence, the end token included.
        precision: "float32", "bfloat16" or "int8", for inference. It is not saved.
    """

    def __init__(
        self,
        model: SearchingModel,
        tokenizer: Tokenizer,
        *,
        max_source_length: int = 1024,
        precision: str = "float32",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_integer("max_source_length", max_source_length, 2)
        check_choice("precision", precision, PRECISIONS)
        _check_fit(model, tokenizer)
        self.model = model
        self.tokenizer = tokenizer
        self.max_source_length = max_source_length
        self.precision = precision
        self._traces = TraceCache()
        self.supports_jit = False
        self.built = True

    @classmethod
    def load(cls, model: str | os.PathLike[str], precision: str = "float32") -> "Translator":
        """Opens a `.keras` file, a training folder, or a Hugging Face name or folder."""
        from kerasnmt.loading import load_translator  # It builds on this class.

        check_choice("precision", precision, PRECISIONS)
        translator = load_translator(model)
        translator.precision = precision
        return translator

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "model": keras.saving.serialize_keras_object(self.model),
            "tokenizer": keras.saving.serialize_keras_object(self.tokenizer),
            "max_source_length": self.max_source_length,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "Translator":
        arguments = cls.constructor_arguments(config)
        # keras.saving.save_model, unlike `save`, records how a fitted model was compiled.
        arguments["model"] = {**arguments["model"], "compile_config": None}
        for part in ("model", "tokenizer"):
            arguments[part] = keras.saving.deserialize_keras_object(arguments[part])
        return cls(**arguments)

    def save(self, filepath: str | os.PathLike[str], *args: Any, **kwargs: Any) -> None:
        """As in Keras, without the state of an optimizer that `model` was fitted with."""
        if not self.model.compiled:
            return super().save(filepath, *args, **kwargs)
        copy = self.from_config(self.get_config())
        copy.model.set_weights(self.model.get_weights())
        return copy.save(filepath, *args, **kwargs)

    def pipeline(self, **options: Any) -> Pipeline:
        """The TensorFlow functions behind `translate` and `score`, for these options."""
        limit = self.max_source_length
        return Pipeline(self.model, self.tokenizer, limit, self.precision, Options(**options))

    def call(self, texts: tf.Tensor) -> tf.Tensor:
        """The best translation of each string in a tensor [batch]; "" for one that is refused."""
        return self.pipeline().translate(texts)["text"][:, 0]

    def predict(self, x: Any, batch_size: int | None = None, *_: Any, **__: Any) -> list[str]:
        """`translate` or `generate`, for a list of strings or a `tf.data` set of them."""
        if isinstance(x, tf.data.Dataset):
            x = [text for batch in x.as_numpy_iterator() for text in np.ravel(np.array(batch, "O"))]
        return self._best(x, batch_size=batch_size or 32)

    def translate(self, texts: Iterable[str], **options: Any) -> list[str]:
        """The best translation of each text. Takes the arguments of `hypotheses`."""
        if not self.model.config.translates:
            raise ValueError("this is a language model, so it can generate but not translate")
        return self._best(texts, **options)

    def generate(self, prompts: Iterable[str], **options: Any) -> list[str]:
        """Each prompt with its best continuation. Takes the arguments of `hypotheses`."""
        if self.model.config.translates:
            raise ValueError("this is a translation model, so it can translate but not generate")
        return self._best(prompts, **options)

    def hypotheses(
        self,
        texts: Iterable[str],
        *,
        batch_size: int = 32,
        progress: Progress | None = None,
        **options: Any,
    ) -> list[list[Hypothesis]]:
        """Up to `n_best` hypotheses for each text, best first.

        Args:
            batch_size: The most texts that are decoded together.
            progress: Called with the number of texts in each batch that is done.

        Raises:
            RefusedText: Before any decoding, if a text is too long or not valid Unicode.
        """
        pipeline, strings = self.pipeline(**options), as_strings(texts)
        batches = plan_batches(self._measure(pipeline, Pipeline.read_sources, strings), batch_size)
        graph = self._trace(pipeline, Pipeline.translate, _TEXTS)
        return [read_hypotheses(row) for row in run_batches(graph, [strings], batches, progress)]

    def score(
        self, sources: Iterable[str], targets: Iterable[str] | None = None, **options: Any
    ) -> list[float]:
        """Each target's summed log-probability, end token included.

        A language model takes one list. Also takes `batch_size` and `progress`.
        """
        return [float(row["score"]) for row in self._score(sources, targets, **options)]

    def perplexity(
        self, sources: Iterable[str], targets: Iterable[str] | None = None, **options: Any
    ) -> float:
        """Per token, over all the targets. Takes the arguments of `score`."""
        rows = self._score(sources, targets, **options)
        if not rows:
            raise ValueError("perplexity needs at least one text")
        total = sum(float(row["score"]) for row in rows)
        return float(np.exp(-total / sum(int(row["length"]) for row in rows)))

    def _best(self, texts: Iterable[str], **options: Any) -> list[str]:
        return [found[0].text if found else "" for found in self.hypotheses(texts, **options)]

    def _score(
        self,
        sources: Iterable[str],
        targets: Iterable[str] | None,
        *,
        batch_size: int = 32,
        progress: Progress | None = None,
        **options: Any,
    ) -> list[Row]:
        if self.model.config.translates == (targets is None):
            wanted = "sources and targets" if targets is None else "one list of texts"
            raise ValueError(f"a {self.model.config.transformer_type} model scores {wanted}")
        pipeline = self.pipeline(**options)
        columns = [as_strings(texts) for texts in (sources, targets) if texts is not None]
        if len(columns[0]) != len(columns[-1]):
            raise ValueError(f"got {len(columns[0])} sources but {len(columns[-1])} targets")
        lengths = self._measure(pipeline, Pipeline.read_targets, columns[-1])
        if targets is None:
            graph = self._trace(pipeline, Pipeline.score_texts, _TEXTS)
        else:
            lengths += self._measure(pipeline, Pipeline.read_sources, columns[0])
            graph = self._trace(pipeline, Pipeline.score, _TEXTS, _TEXTS)
        return run_batches(graph, columns, plan_batches(lengths, batch_size), progress)

    def _trace(
        self, pipeline: Pipeline, method: Callable[..., Any], *signature: tf.TensorSpec
    ) -> Callable[..., Any]:
        key = (method, pipeline, self.model.beam_search.settings)
        return self._traces.get(key, lambda *inputs: method(pipeline, *inputs), *signature)

    def _measure(
        self, pipeline: Pipeline, read: Callable[..., Tokenized], strings: np.ndarray
    ) -> np.ndarray:
        """The token count of each text. Raises for the first text that is refused."""
        ids, status = self._trace(pipeline, read, _TEXTS)(tf.constant(strings, tf.string))
        reasons = {
            screening.INVALID: "is not valid Unicode",
            screening.TOO_LONG: f"is over the limit of {self.max_source_length} tokens in a "
            f"sentence or {MAX_LINE_CHARACTERS} characters in all",
        }
        for index, name in enumerate(status.numpy()):
            if name.decode() in reasons:
                raise RefusedText(index, reasons[name.decode()])
        return np.diff(ids.row_splits.numpy())


def _check_fit(model: SearchingModel, tokenizer: Tokenizer) -> None:
    if tokenizer.vocab_size > model.config.vocab_size:
        raise ValueError(
            f"the tokenizer has {tokenizer.vocab_size} ids, but the model has "
            f"vocab_size={model.config.vocab_size}"
        )
    theirs = (model.config.padding_value, model.beam_search.settings.eos_id)
    if theirs != (tokenizer.padding_id, tokenizer.eos_id):
        raise ValueError(
            f"the tokenizer pads with {tokenizer.padding_id} and ends with {tokenizer.eos_id}, but "
            f"the model has padding_value={theirs[0]} and eos_id={theirs[1]}"
        )
