"""The flags that several commands share."""

import argparse
from typing import TYPE_CHECKING, Any

from kerasnmt.cli import startup

if TYPE_CHECKING:
    from kerasnmt.translator import Translator

_MODEL_HELP = "a .keras file, a training folder, or a Hugging Face name or folder"


class _Option(argparse.Action):
    """Collects a flag in `args.options`, the keyword arguments of Translator's methods."""

    def __call__(self, parser: Any, args: argparse.Namespace, value: Any, flag: Any = None) -> None:
        args.options = {**args.options, self.dest: self.const if self.nargs == 0 else value}


def add_option(parser: argparse._ActionsContainer, flag: str, **details: Any) -> None:
    parser.add_argument(flag, action=_Option, default=argparse.SUPPRESS, **details)


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a positive integer, got {text!r}")
    return int(text)


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(options={})
    parser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    parser.add_argument(
        "--precision",
        choices=("float32", "bfloat16", "int8"),
        default="float32",
        help="of the matrix products; all but float32 need the compiled ops (default: float32)",
    )
    add_option(parser, "--ops", choices=("auto", "compiled", "standard"), help="which ops to run")
    add_option(parser, "--source-prefix", metavar="TEXT", help="put before every source")


def add_search(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("search (defaults are the model's own)")
    count: dict[str, Any] = {"type": positive_integer, "metavar": "N"}
    add_option(group, "--beam-size", **count, help="hypotheses kept alive; 1 is greedy search")
    add_option(group, "--alpha", type=float, metavar="X", help="length penalty; 0 is none")
    add_option(group, "--n-best", **count, help="hypotheses for each input")
    add_option(group, "--max-length", **count, help="the most tokens to generate")
    add_option(group, "--min-length", type=int, metavar="N", help="the fewest tokens to generate")


def add_reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--batch-size",
        type=positive_integer,
        default=32,
        metavar="N",
        help="lines that are run together (default: 32)",
    )
    parser.add_argument(
        "--encoding", default="utf-8", metavar="NAME", help="of the input files (default: utf-8)"
    )


def load_translator(args: argparse.Namespace) -> "Translator":
    startup.import_tensorflow()
    from kerasnmt.translator import Translator

    return Translator.load(args.model, args.precision)
