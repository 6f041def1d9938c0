"""The flags that several commands share."""

import argparse
from typing import TYPE_CHECKING, Any

from kerasnmt.cli import startup

if TYPE_CHECKING:
    from kerasnmt.translator import Translator

MODEL_HELP = "a .keras file, a training folder, or a Hugging Face name or folder"


class _Option(argparse.Action):
    """Collects a flag in `args.options`, the keyword arguments of Translator's methods."""

    def __call__(self, parser: Any, args: argparse.Namespace, value: Any, flag: Any = None) -> None:
        args.options = {**args.options, self.dest: self.const if self.nargs == 0 else value}


class _RepeatedOption(argparse.Action):
    def __call__(self, parser: Any, args: argparse.Namespace, value: Any, flag: Any = None) -> None:
        args.options = {**args.options, self.dest: [*args.options.get(self.dest, []), value]}


def add_option(
    parser: argparse._ActionsContainer, flag: str, repeated: bool = False, **details: Any
) -> None:
    action = _RepeatedOption if repeated else _Option
    parser.add_argument(flag, action=action, default=argparse.SUPPRESS, **details)


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a positive integer, got {text!r}")
    return int(text)


def _weights(text: str) -> list[float]:
    try:
        return [float(weight) for weight in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"must be numbers like 0.7,0.3, got {text!r}") from None


def add_model(
    parser: argparse.ArgumentParser, ops: tuple[str, ...] = ("auto", "compiled", "standard")
) -> None:
    parser.set_defaults(options={})
    parser.add_argument(
        "models", nargs="+", metavar="MODEL", help=f"{MODEL_HELP}; several make an ensemble"
    )
    parser.add_argument(
        "--weights", type=_weights, metavar="X,Y", help="one for each model (default: equal)"
    )
    parser.add_argument(
        "--precision",
        choices=("float32", "bfloat16", "int8"),
        default="float32",
        help="of the matrix products; all but float32 need the compiled ops (default: float32)",
    )
    add_option(parser, "--ops", choices=ops, help=f"which ops to run (default: {ops[0]})")
    add_option(parser, "--source-prefix", metavar="TEXT", help="put before every source")


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoding", default="utf-8", metavar="NAME", help="of the input files (default: utf-8)"
    )


def add_reading(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--batch-size",
        type=positive_integer,
        default=32,
        metavar="N",
        help="lines that are run together (default: 32)",
    )
    add_encoding(parser)


def load_translator(args: argparse.Namespace) -> "Translator":
    """Also replaces the paths in `args.options` by what they hold, so that each is read once."""
    if args.weights and len(args.weights) != len(args.models):
        raise ValueError(f"got {len(args.weights)} weights for {len(args.models)} models")
    startup.pool_memory()
    startup.import_tensorflow()
    from kerasnmt.api import Glossary, Shortlist, Translator

    if "glossary" in args.options:
        args.options["glossary"] = Glossary.read(args.options["glossary"], args.encoding)
    if "shortlist" in args.options:
        args.options["shortlist"] = Shortlist.read(args.options["shortlist"])
    members = [Translator.load(model, args.precision) for model in args.models]
    alone = len(members) == 1 and not args.weights
    return members[0] if alone else Translator.ensemble(members, args.weights)
