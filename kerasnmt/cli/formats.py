"""How hypotheses are printed."""

import argparse
import dataclasses
import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kerasnmt.translation.hypothesis import Hypothesis


def _as_text(hypotheses: Sequence["Hypothesis"], n_best: int, number: int) -> str:
    """Always `n_best` lines, whatever the model spelled and however many slots it filled."""
    texts = [hypothesis.text.replace("\n", " ") for hypothesis in hypotheses]
    return "".join(f"{text}\n" for text in texts + [""] * (n_best - len(texts)))


def _as_jsonl(hypotheses: Sequence["Hypothesis"], n_best: int, number: int) -> str:
    records = [
        {key: value for key, value in dataclasses.asdict(hypothesis).items() if value is not None}
        for hypothesis in hypotheses
    ]
    return json.dumps({"hypotheses": records}, ensure_ascii=False) + "\n"


# (one input's hypotheses, how many were asked for, the input's number from 0) -> lines
FORMATS: dict[str, Callable[[Sequence["Hypothesis"], int, int], str]] = {
    "text": _as_text,
    "jsonl": _as_jsonl,
}


def add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=FORMATS, default="text", help="(default: text)")
