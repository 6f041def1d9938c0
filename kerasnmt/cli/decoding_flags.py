"""The flags that steer decoding. Each sets the field of `Options` with the same name."""

import argparse
from typing import Any

from kerasnmt.cli.flags import add_option, positive_integer


def _bias(text: str) -> tuple[str, float]:
    token, _, amount = text.rpartition("=")
    try:
        if token:
            return token, float(amount)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be like Hund=-2.5, got {text!r}")


_COUNT: dict[str, Any] = {"type": positive_integer, "metavar": "N"}
_INTEGER: dict[str, Any] = {"type": int, "metavar": "N"}
_NUMBER: dict[str, Any] = {"type": float, "metavar": "X"}
_SWITCH: dict[str, Any] = {"nargs": 0, "const": True}

Groups = dict[str, list[tuple[str, dict[str, Any], str]]]

_SEARCH: Groups = {
    "search (defaults are the model's own)": [
        ("--beam-size", _COUNT, "hypotheses kept alive; 1 is greedy search"),
        ("--alpha", _NUMBER, "length penalty; 0 is none"),
        ("--length-penalty", {"choices": ("gnmt", "power")}, "((5+n)/6)^alpha, or n^alpha"),
        ("--n-best", _COUNT, "hypotheses for each input"),
        ("--max-length", _COUNT, "the most tokens to generate for a sentence"),
        ("--min-length", _INTEGER, "the fewest tokens to generate"),
    ],
    "score rules": [
        ("--word-reward", _NUMBER, "added for each token but the end"),
        ("--unknown-reward", _NUMBER, "added for each unknown token"),
        ("--forbid-unknown", _SWITCH, "never generate the unknown token"),
        (
            "--token-bias",
            {"type": _bias, "metavar": "TOKEN=X", "repeated": True},
            "added for that token; may be repeated",
        ),
        (
            "--ban",
            {"dest": "banned", "metavar": "TEXT", "repeated": True},
            "never generate these tokens in a row; may be repeated",
        ),
        ("--no-repeat-ngram", _INTEGER, "never generate the same N tokens twice"),
        ("--target-prefix", {"metavar": "TEXT"}, "every output starts with this"),
    ],
    "sampling (any of the first three replaces beam search)": [
        ("--temperature", _NUMBER, "below 1 is more cautious"),
        ("--top-k", _COUNT, "draw from the N likeliest tokens"),
        ("--top-p", _NUMBER, "draw from the likeliest tokens that add up to X"),
        ("--seed", _INTEGER, "the same input then gives the same samples"),
    ],
}
_TRANSLATION: Groups = {
    "the source": [
        ("--coverage-penalty", _NUMBER, "against leaving source tokens unattended"),
        ("--shortlist", {"metavar": "F"}, "from `kerasnmt shortlist`"),
        ("--alignments", _SWITCH, "report attention and source-target pairs"),
    ],
    "documents": [
        ("--glossary", {"metavar": "F"}, "source term, tab, target term; or a .csv file"),
        (
            "--no-placeholders",
            {"dest": "placeholders", "nargs": 0, "const": False},
            "let the model see {name}, %%s, tags and addresses",
        ),
        (
            "--placeholder",
            {"dest": "placeholder_patterns", "metavar": "REGEX", "repeated": True},
            "also keep what matches this; may be repeated",
        ),
        (
            "--split",
            {"choices": ("auto", "always", "never")},
            "lines into sentences (default: auto, only long lines)",
        ),
    ],
}


def add_search(parser: argparse.ArgumentParser, translates: bool = True) -> None:
    for title, options in (_SEARCH | _TRANSLATION if translates else _SEARCH).items():
        group = parser.add_argument_group(title)
        for flag, details, summary in options:
            add_option(group, flag, **details, help=summary)
