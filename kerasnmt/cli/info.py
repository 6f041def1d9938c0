"""Describe a model or, without one, what was built and what this machine uses."""

import argparse
import dataclasses
import textwrap
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from kerasnmt import __version__
from kerasnmt.cli import flags, startup
from kerasnmt.cli.parser import CommandParser
from kerasnmt.runtime import installation

if TYPE_CHECKING:
    from kerasnmt.translator.translator import Translator

_LABEL_WIDTH = 15


def add_arguments(parser: CommandParser) -> None:
    flags.add(parser, "model", default=None)


def run(args: argparse.Namespace) -> None:
    startup.import_tensorflow()
    from kerasnmt.translator.translator import Translator

    facts = _installation() if args.model is None else _model(Translator.load(args.model))
    for name, value in facts.items():
        print(f"{name + ': ':{_LABEL_WIDTH}}{value}")


def _installation() -> dict[str, str]:
    import keras
    import tensorflow as tf

    from kerasnmt.ops import choice, library

    facts = {"kerasnmt": __version__, "Keras": keras.__version__, "TensorFlow": tf.__version__}
    try:
        simd, gemm = (fact.numpy().decode() for fact in library.load().kerasnmt_cpu_info()[:2])
        built = library.build_info()
        facts |= {
            "built against": f"TensorFlow {built['tensorflow']}",
            "SIMD target": simd,
            "GEMM library": gemm,
            "CUDA kernels": built["cuda"] if library.has_gpu_kernels() else "none",
        }
    except library.CompiledOpsUnavailable as error:
        facts |= {"compiled ops": str(error), "CUDA kernels": "none"}
    facts |= {part: f"left out: {cause}" for part, cause in installation.left_out().items()}
    return facts | {"GPUs": str(len(choice.visible_gpus()))}


def _model(translator: "Translator") -> dict[str, str]:
    model, tokenizer = translator.model, translator.tokenizer
    search = model.beam_search.settings
    size = sum(weight.shape.num_elements() * weight.value.dtype.size for weight in model.weights)
    limits = {
        "max_source_length": translator.max_source_length,
        "split": translator.split,
        "split_length": translator.split_length if translator.split == "auto" else None,
        "max_decode_length": search.max_decode_length,
    }
    changed = {
        field.name: getattr(search, field.name)
        for field in dataclasses.fields(search)
        if field.name not in ("eos_id", *limits) and getattr(search, field.name) != field.default
    }
    return {
        "kind": _kind(model),
        "languages": _languages(translator),
        "size": f"{model.count_params():,} parameters, {size / 1e6:,.1f} MB",
        **_settings(model),
        "vocabulary": (
            f"{tokenizer.vocab_size:,} pieces, {type(tokenizer).__name__}; padding id "
            f"{tokenizer.padding_id}, end id {tokenizer.eos_id}, unknown id {tokenizer.unknown_id}"
        ),
        "limits": _assignments(limits),
        "search": _assignments({"beam_size": search.beam_size, "alpha": search.alpha, **changed}),
    }


def _kind(model: Any) -> str:
    task = "translation model" if model.config.translates else "language model"
    return f"{type(model).__name__}, a {task}"


def _languages(translator: "Translator") -> str:
    from kerasnmt.text_graph.vocabulary import Vocabulary

    tags = Vocabulary(translator.tokenizer).language_tags.listed
    choices = {
        "": [pair.replace(">", " to ") for pair in translator.prefixes],
        "by the tags ": tags,
        "from and into ": list(translator.tokenizer.languages),
    }
    parts = [lead + ", ".join(labels) for lead, labels in choices.items() if labels]
    if any(remembered := translator.languages()):
        parts.insert(0, f"{remembered} by default" if parts else str(remembered))
    return _wrapped(["; ".join(parts) or "not recorded"])


def _settings(model: Any, number: str = "") -> dict[str, str]:
    """A network's settings, or those of each member of an ensemble."""
    if not hasattr(model, "members"):
        return {f"settings {number}".strip(): _assignments(model.hyperparameters())}
    facts: dict[str, str] = {}
    for index, (member, weight) in enumerate(zip(model.members, model.member_weights, strict=True)):
        name = f"{number}.{index + 1}".lstrip(".")
        facts |= {
            f"member {name}": f"{_kind(member)}, weight {weight:g}",
            **_settings(member, name),
        }
    return facts


def _assignments(values: Mapping[str, Any]) -> str:
    return _wrapped(f"{name}={value!r}" for name, value in values.items() if value is not None)


def _wrapped(items: Iterable[str]) -> str:
    # A model's file must not be able to send control codes to the terminal.
    text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in ", ".join(items))
    lines = textwrap.wrap(text, 100 - _LABEL_WIDTH, break_on_hyphens=False)
    return f"\n{'':{_LABEL_WIDTH}}".join(lines)
