"""A model together with its tokenizer: text in, text out."""

import dataclasses
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from kerasnmt.engine import defaults as remembering
from kerasnmt.engine.graphs import Graphs
from kerasnmt.engine.recent import graphs_for
from kerasnmt.engine.text_model import TextModel, check_fit
from kerasnmt.errors import InputError
from kerasnmt.export.signatures import export_text
from kerasnmt.export.text_graph import TextGraph
from kerasnmt.jobs.files import translate_path
from kerasnmt.jobs.identity import digest_of
from kerasnmt.languages import LanguagePair
from kerasnmt.layers.weighted import unfilled_weights
from kerasnmt.marian.exporting import export_marian
from kerasnmt.markup.tags.words import Alignment
from kerasnmt.models.ensemble import Ensemble
from kerasnmt.models.predicting import SearchingModel, restore_model
from kerasnmt.models.stored import StoredModel
from kerasnmt.results import flags
from kerasnmt.results.hypothesis import Hypothesis, best_of
from kerasnmt.results.review import Review
from kerasnmt.results.warning import warn_of_flags
from kerasnmt.runtime.private import replace_layer
from kerasnmt.runtime.tracing import TraceCache
from kerasnmt.settings.options import SPLITS, lists_options
from kerasnmt.settings.runtime import PRECISIONS
from kerasnmt.settings.validation import check_choice, check_integer
from kerasnmt.text_graph.vocabulary import Vocabulary
from kerasnmt.tokenizers.base import Tokenizer, restore_tokenizer
from kerasnmt.translator import calling, fitting, pipeline, scoring, streaming, warming
from kerasnmt.translator.conversations import Messages, Prompt, read_prompts
from kerasnmt.translator.keras_members import delegating_to_network
from kerasnmt.translator.loading import open_translator
from kerasnmt.translator.running import Running

_FETCHING = threading.RLock()


@dataclasses.dataclass(frozen=True)
class _NetworkSlot:
    """Keras does not look inside this, so a file has the network under `model` alone."""

    network: SearchingModel
    # If `network` is a rounded copy that stands in for the model, this reads the model itself.
    fetch: Callable[[], SearchingModel] | None = None


@keras.saving.register_keras_serializable("kerasnmt")
@delegating_to_network
class Translator(StoredModel):
    """Translates, scores and generates text. docs/translating.md describes it.

    Its methods take the fields of `settings.options.Options` and of `running.Running` as keyword
    arguments, and may be called from several threads at once.

    Args:
        model: A translation or language model.
        tokenizer: Maps text to the model's ids.
        max_source_length: The most tokens in one sentence, the end token included.
        split: The default of that option: "always" translates sentence by sentence.
        split_length: With `split="auto"`, only a line of more tokens than this is split.
        prefixes: The source prefix for each pair of languages, as {"en>de": "to German: "}.
        defaults: Options that it remembers: the prefix, languages, templates and shortlist.
        precision: "float32", "bfloat16", "int8" or "int4"; by default the weights' own. Not saved.
        device: "auto", "cpu", "gpu" or "gpu:N", for inference. It is not saved.
    """

    def __init__(
        self,
        model: SearchingModel,
        tokenizer: Tokenizer,
        *,
        max_source_length: int = 1024,
        split: str = "always",
        split_length: int = 40,
        prefixes: Mapping[str, str] | None = None,
        defaults: Mapping[str, Any] | None = None,
        precision: str | None = None,
        device: str = "auto",
        trainable: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_integer("max_source_length", max_source_length, 2)
        check_integer("split_length", split_length, 1)
        self.precision = precision or model.config.precision
        check_choice("precision", self.precision, PRECISIONS)
        check_choice("split", split, SPLITS)
        check_fit(model, tokenizer)
        self.model = model
        self.tokenizer = tokenizer
        self.max_source_length = max_source_length
        self.split_length = split_length
        self.split = split
        self.prefixes = dict(prefixes or {})
        self.defaults = remembering.checked(defaults or {})
        self.device = device
        self._vocabulary = Vocabulary(tokenizer)
        self._traces = TraceCache()
        self.supports_jit = False
        self.built = True
        if model.trainable and not trainable:
            self.trainable = False

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str],
        precision: str | None = None,
        device: str = "auto",
        revision: str | None = None,
    ) -> "Translator":
        """Opens a `.keras` file, a training folder, or a Hugging Face name or folder.

        `revision` pins a Hugging Face name to a commit, a tag or a branch.
        """
        check_choice("precision", precision or "float32", PRECISIONS)
        translator = open_translator(cls, model, revision, precision)
        translator.precision, translator.device = precision or translator.precision, device
        return translator

    @classmethod
    def ensemble(
        cls, members: Sequence["Translator"], weights: Sequence[float] | None = None
    ) -> "Translator":
        """Decodes with the weighted sum of the members' log-probabilities; see `Ensemble`."""
        if len({member.tokenizer.fingerprint for member in members}) > 1:
            raise InputError(
                "the models of an ensemble must have the same vocabulary, and these differ; "
                "train the others with --vocab-from the first"
            )
        model = Ensemble([member.model for member in members], weights)
        leader = max(members, key=lambda member: member.model.config.translates)
        shortest = min(member.max_source_length for member in members)
        return leader.with_model(model, max_source_length=shortest)

    def with_model(self, model: SearchingModel, **changes: Any) -> "Translator":
        """A translator of another network, with these settings. `changes` are arguments."""
        own = {"tokenizer": self.tokenizer, "precision": self.precision, "device": self.device}
        return type(self)(model, **{**own, **self._settings(), **changes})

    def as_int8(self) -> "Translator":
        """A copy whose matrices are stored as int8, so that it saves at a quarter of the size."""
        return self.stored_as("int8")

    def as_int4(self) -> "Translator":
        return self.stored_as("int4")

    def stored_as(self, precision: str) -> "Translator":
        network = self.network
        if not (network.config.quantized and network.config.precision == precision):
            network = self.model.stored_as(precision)
        return self.with_model(network, precision=precision)

    def quantize(self, *args: Any, **kwargs: Any) -> None:
        """`quantize("int8")` does in place what `as_int8` does to a copy."""
        self.model.quantize(*args, **kwargs)
        self.precision = self.model.config.precision
        self._traces.clear()

    @property
    def model(self) -> SearchingModel:
        """The network, to change or to train. Once it has been asked for, it is what decodes."""
        if (slot := self._slot).fetch:
            with _FETCHING, tf.init_scope():
                if self._slot is slot:
                    self.replace_network(slot.fetch())
        return self._slot.network

    @model.setter
    def model(self, network: SearchingModel) -> None:
        self._slot = _NetworkSlot(network)

    @property
    def network(self) -> SearchingModel:
        """What decodes: `model`, or a rounded copy of it. Asking for it reads no weights."""
        held = self._slot.network
        return held if self.precision == held.config.precision else self.model

    def replace_network(
        self, network: SearchingModel, fetch: Callable[[], SearchingModel] | None = None
    ) -> None:
        """Lets go of the old one. With `fetch`, `network` is a rounded copy of what that gives."""
        replace_layer(self, "model", self._slot.network, network)
        self._slot = _NetworkSlot(network, fetch)
        self._traces.clear()

    def keep_graphs_on_disk(self) -> None:
        """Shares traced graphs with later processes, as a loaded translator does."""
        self._traces.on_disk = True

    def __repr__(self) -> str:
        network, pairs = self.network, "".join(f", {each}" for each in self._text_model().pairs)
        kind = type(network).__name__ + " language model" * (not network.config.translates)
        return (
            f"<Translator: {kind}, {network.count_params():,} parameters, "
            f"{self.tokenizer.vocab_size:,} pieces, {self.precision}{pairs}>"
        )

    __str__ = __repr__

    def __reduce__(self) -> tuple[Any, ...]:
        """Copies and pickles go through Keras's file format, which leaves these two out."""
        return *super().__reduce__(), {"precision": self.precision, "device": self.device}

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "model": keras.saving.serialize_keras_object(self.model),
            "tokenizer": keras.saving.serialize_keras_object(self.tokenizer),
            **self._settings(),
            "defaults": remembering.stored(self.defaults),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "Translator":
        arguments = cls.constructor_arguments(config)
        arguments["model"] = restore_model(arguments["model"])
        arguments["tokenizer"] = restore_tokenizer(arguments["tokenizer"])
        arguments["defaults"] = remembering.restored(arguments.get("defaults", {}))
        return cls(**arguments)

    def save(self, filepath: str | os.PathLike[str], *args: Any, **kwargs: Any) -> None:
        """As in Keras, without the state of an optimizer that `model` was fitted with."""
        if not self.model.has_optimizer:
            return super().save(filepath, *args, **kwargs)
        with unfilled_weights():
            copy = self.from_config(self.get_config())
        copy.model.set_weights(self.model.get_weights())
        return copy.save(filepath, *args, **kwargs)

    def export(
        self, filepath: str | os.PathLike[str], format: str = "tf_saved_model", **options: Any
    ) -> Path:
        """Writes the next numbered SavedModel under `filepath`, of text or of "ids", or the files
        of "marian". See docs/serving.md and docs/marian.md."""
        check_choice("format", format, ["tf_saved_model", "ids", "marian"])
        options.pop("verbose", None)
        if format == "marian":
            options.setdefault("shortlist", self.defaults.get("shortlist"))
            return export_marian(self.model, self.tokenizer, filepath, **options)
        if format == "ids":
            return self.model.export(filepath, max_source_length=self.max_source_length, **options)
        return export_text(self._text_model(), filepath, **calling.for_one_graph(options))

    fit = fitting.on_texts(keras.Model.fit)
    evaluate = fitting.on_texts(keras.Model.evaluate)
    train_on_batch = fitting.on_texts(keras.Model.train_on_batch)
    test_on_batch = fitting.on_texts(keras.Model.test_on_batch)

    def pipeline(self, **options: Any) -> TextGraph:
        """Translating and scoring as TensorFlow functions, which is what an export holds."""
        return TextGraph(self._graphs(calling.for_one_graph(options)).setup)

    def __call__(self, texts: Any, **options: Any) -> tf.Tensor:
        return super().__call__(calling.as_tensor(texts), **options)

    def call(self, texts: tf.Tensor, **options: Any) -> tf.Tensor:
        """The best translation of each string in a tensor [batch], as an export would give it."""
        return calling.translate_tensor(texts, self.pipeline(**options), self._traces)

    def predict(
        self,
        x: Any,
        batch_size: int | None = None,
        verbose: Any = "auto",
        steps: int | None = None,
        callbacks: Any = None,
        **options: Any,
    ) -> list[str]:
        """`translate` or `generate`, for a list of strings or a `tf.data` set of them."""
        texts = calling.sources_in(x, batch_size, steps)
        if not verbose:
            options.setdefault("progress", False)
        with calling.reporting(callbacks, self) as logs:
            best = logs["outputs"] = self._best(texts, batch_size=batch_size, **options)
        return best

    def predict_on_batch(self, x: Iterable[str], **options: Any) -> list[str]:
        return self._best(x, **options)

    @lists_options
    def translate(self, texts: Iterable[str], **options: Any) -> list[str]:
        """The best translation of each text. A `TranslationWarning` names those with flags."""
        return self._best(texts, **{**options, "task": "translate"})

    @lists_options
    def generate(self, prompts: Iterable[Prompt] | Messages, **options: Any) -> list[str]:
        """Each prompt with its best continuation, or the answer to each list of messages."""
        return self._best(prompts, **{**options, "task": "generate"})

    @lists_options
    def hypotheses(self, texts: Iterable[Any], **options: Any) -> list[list[Hypothesis]]:
        """Up to `n_best` hypotheses for each text, best first.

        `source_prefix`, `target_prefix`, `glossary`, `context` and `seed` may be lists, with a
        value for each text. Before any decoding, a text past a limit raises `RefusedText`.
        """
        turns, options = read_prompts(texts, options)
        running, graphs = Running.taken_from(options), self._graphs(options)
        if not turns:
            graphs.trace()
        with running.batched(graphs.decoding_engine, len(turns)) as engine:
            return pipeline.translate(turns, graphs, engine, running.keep_going)

    @lists_options
    def translate_file(
        self,
        input: str | os.PathLike[str],
        output: str | os.PathLike[str],
        *,
        input_format: str | None = None,
        encoding: str = "utf-8",
        overwrite: bool = False,
        **options: Any,
    ) -> Review:
        """Translates a document by its extension, or else line by line. See docs/files.md.

        In a catalogue, what a person may have translated is replaced only with `overwrite`.
        """
        return translate_path(self, input, output, input_format, encoding, overwrite, options)

    @lists_options
    def stream(self, prompt: Prompt, **options: Any) -> Iterator[str]:
        """What `generate` gives for one prompt, in parts, each as soon as it is certain."""
        return streaming.stream(prompt, options, self._graphs, self.hypotheses)

    @lists_options
    def score(
        self, sources: Iterable[str], targets: Iterable[str] | None = None, **options: Any
    ) -> list[float]:
        """Each target's summed log-probability, end token included. A language model also takes
        one list alone."""
        return [each.score for each in self.scored(sources, targets, **options)]

    @lists_options
    def perplexity(
        self, sources: Iterable[str], targets: Iterable[str] | None = None, **options: Any
    ) -> float:
        """Per token, over all the targets. Takes the arguments of `score`."""
        return scoring.perplexity(self.scored(sources, targets, **options))

    def scored(
        self, sources: Iterable[str], targets: Iterable[str] | None = None, **options: Any
    ) -> list[Hypothesis]:
        """Each target as a hypothesis, with the `score` that `score` gives and its `length`."""
        running = Running.taken_from(options)
        graphs = self.pair_graphs(targets is not None, options, "scores")
        pairs = scoring.as_pairs(sources, targets)
        with running.batched(graphs.scoring_engine, len(pairs)) as engine:
            return scoring.score(pairs, graphs, engine, running.keep_going)

    def pair_graphs(self, has_targets: bool, options: Mapping[str, Any], verb: str) -> Graphs:
        """For scoring or learning sources and targets, or texts alone. An error has the `verb`."""
        return Graphs(
            scoring.setup_for(self._text_model(), has_targets, options, verb), self._traces
        )

    def align(
        self, sources: Iterable[str], targets: Iterable[str], **options: Any
    ) -> list[Alignment]:
        """How strongly each word of a target sentence goes with each word of its source."""
        graphs = self._graphs(options)
        if not (setup := graphs.setup).model.has_encoder:
            raise InputError("align needs a translation model with an encoder")
        pairs = scoring.with_prefixes(scoring.as_pairs(sources, targets), setup)
        return graphs.aligner.align(pairs, setup.options.placeholder_patterns, setup.frame)

    @lists_options
    def warm_up(self, **options: Any) -> None:
        """Traces and runs every graph that these options can reach, so that no later call waits."""
        warming.warm_up(self, self._graphs(options), options)

    def can_translate(self, **options: Any) -> bool:
        """Whether this is a translation model, or a language model with a translation prompt."""
        return self._graphs(options).setup.translates

    def can_honour(self, *names: str, **options: Any) -> bool:
        """Whether a call with these options could also take `formality`, `context`, or both."""
        return self._graphs(options).setup.can_honour(*names)

    def languages(self, **options: Any) -> LanguagePair:
        """The source and target language of a call with these options, where they are known."""
        return LanguagePair.of(self.defaults, options)

    def digest(self) -> str:
        """A hash of its settings and of the weights that decode."""
        # Asking the translator itself would make an int8 one read its float32 weights.
        return digest_of(self.with_model(self.network), self.precision, self.device)

    def _best(self, texts: Iterable[Any], **options: Any) -> list[str]:
        best = list(map(best_of, self.hypotheses(texts, **options)))
        # The length limit is the usual end of a generated text.
        if any(each.flags for each in best):
            warn_of_flags(best, 3, usual=() if self.can_translate(**options) else [flags.CUT])
        return [each.text for each in best]

    def _graphs(self, options: Mapping[str, Any]) -> Graphs:
        own = dict(options)
        Running.taken_from(own)
        return graphs_for(self._text_model(), own, self._traces)

    def _settings(self) -> dict[str, Any]:
        return {
            "max_source_length": self.max_source_length,
            "split": self.split,
            "split_length": self.split_length,
            "prefixes": dict(self.prefixes),
            "defaults": dict(self.defaults),
        }

    def _text_model(self) -> TextModel:
        parts = (self.network, self.tokenizer, self._vocabulary)
        return TextModel(*parts, **self._settings(), precision=self.precision, device=self.device)
