"""The signatures of a text-in, text-out export."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from kerasnmt.engine.answers import Answers
from kerasnmt.engine.decoding_setup import DecodingSetup
from kerasnmt.engine.text_model import TextModel
from kerasnmt.errors import InputError
from kerasnmt.export.text_graph import TextGraph
from kerasnmt.io.lines import FilePath
from kerasnmt.languages import LANGUAGE_OPTIONS
from kerasnmt.saved_model.publishing import DEFAULT_SIGNATURE, ServingFunction, publish
from kerasnmt.settings.options import Options
from kerasnmt.settings.runtime import ROUNDED_PRECISIONS
from kerasnmt.settings.validation import check_choice

_INPUTS = [*[tf.TensorSpec([None], tf.string)] * 2, tf.TensorSpec([], tf.int32)]
_EXAMPLE = np.array([b"Hello {name}, this warms the server up.", b"Hello."], object)


def export_text(
    model: TextModel,
    folder: FilePath,
    *,
    ops: str = "standard",
    prefix_signature: bool = False,
    **keywords: Any,
) -> Path:
    """The options are those of `Translator.translate`, and are fixed in the export."""
    if not model.tokenizer.in_graph:
        raise InputError(
            "this model's tokenizer runs in Python, since TensorFlow has no op for its "
            "tokenizer.json, so it has no text export; export it with format='ids' (--format ids) "
            "and tokenise in the client, or use `kerasnmt serve`"
        )
    check_choice("ops", ops, ("standard", "compiled"))
    options = Options.of(ops=ops, **keywords)
    if options.hooks is not None:
        raise InputError("hooks are Python callbacks, which a server cannot run")
    if options.memory is not None:
        raise InputError("an export cannot hold a translation memory; `kerasnmt serve` can")
    if model.precision != "float32" and ops == "standard":
        raise InputError(f"precision {model.precision} needs an export with --ops compiled")
    if model.precision in ROUNDED_PRECISIONS and not model.network.config.quantized:
        model = dataclasses.replace(model, network=model.network.stored_as(model.precision))
    pipeline = TextGraph(DecodingSetup(model, options))
    beam_size = pipeline.settings.beam_size
    n_best = options.search.get("n_best", beam_size)

    @functools.cache
    def with_slots(count: int) -> Callable[..., Answers]:
        # Naming the beam keeps it the same for every signature.
        search = {**options.search, "n_best": count, "beam_size": beam_size}
        own = TextGraph(DecodingSetup(model, dataclasses.replace(options, search=search)))
        own.glossary, own.token_scorer = pipeline.glossary, pipeline.token_scorer
        return tf.function(own.translate, _INPUTS, autograph=False)

    def several(texts: tf.Tensor, prefixes: Any = None, wanted: int = n_best) -> Answers:
        given = tf.fill(tf.shape(texts), options.target_prefix) if prefixes is None else prefixes
        # A beam search's signatures share one graph. Each sample has a beam of its own.
        return with_slots(wanted if pipeline.settings.samples else n_best)(texts, given, wanted)

    def best(texts: tf.Tensor, prefixes: Any = None) -> Answers:
        answers = several(texts, prefixes, wanted=1)
        return {key: value if key == "status" else value[:, 0] for key, value in answers.items()}

    names = ("source", "target") if pipeline.setup.translates else ("text",)
    score = pipeline.score if len(names) == 2 else pipeline.score_texts
    endpoints = {
        DEFAULT_SIGNATURE: ServingFunction(best, {"text": _EXAMPLE}),
        "n_best": ServingFunction(several, {"text": _EXAMPLE}),
        "score": ServingFunction(score, dict.fromkeys(names, _EXAMPLE)),
    }
    if prefix_signature:
        endpoints["prefixed"] = ServingFunction(
            best, {"text": _EXAMPLE[1:], "prefix": _EXAMPLE[1:]}
        )
    tables = [] if pipeline.glossary is None else [pipeline.glossary]
    languages = {
        name: code for name in LANGUAGE_OPTIONS if (code := getattr(pipeline.options, name))
    }
    return publish(folder, endpoints, [model.tokenizer, *tables], ops, languages)
