"""One translation of one text, as Python sees it."""

import dataclasses
import math
from typing import Any

from kerasnmt.translation.batching import Row


@dataclasses.dataclass(frozen=True)
class Hypothesis:
    """Of a text of several sentences, the numbers are sums and the lists are laid end to end."""

    text: str
    score: float  # The log-probability divided by the length penalty.
    finished: bool  # False when it was cut at the length limit.
    length: int  # Generated tokens, the end token included.
    missing_terms: list[str] | None = None  # With a glossary: the target terms that it lacks.
    tokens: list[str] | None = None  # With `explain` or `alignments`.
    token_log_probs: list[float] | None = None  # With `explain`.
    scorer_log_probs: list[float] | None = None  # With `explain`: each model's own total.
    source_tokens: list[str] | None = None  # This and the rest come with `alignments`.
    attention: list[list[float]] | None = None  # [tokens, source tokens]
    alignment: str | None = None  # "0-0 1-2": source token, then token.


def read_hypotheses(row: Row, has_glossary: bool) -> list[Hypothesis]:
    """The filled slots of one text's answers, best first."""
    slots = [slot for slot, score in enumerate(row["score"]) if score > -math.inf]
    return [
        _read({k: v[slot] for k, v in row.items() if k != "status"}, has_glossary) for slot in slots
    ]


def _read(slot: Row, has_glossary: bool) -> Hypothesis:
    length = int(slot["length"])
    details: dict[str, Any] = {}
    if has_glossary:
        terms = slot.get("missing_terms", b"").decode()
        details["missing_terms"] = terms.split("\t") if terms else []
    if "tokens" in slot:
        details["tokens"] = [token.decode() for token in slot["tokens"][:length]]
    if "token_log_probs" in slot:
        details["token_log_probs"] = slot["token_log_probs"][:length].tolist()
        details["scorer_log_probs"] = slot["scorer_log_probs"].tolist()
    if "attention" in slot:
        sources = details["source_tokens"] = [t.decode() for t in slot["source_tokens"] if t]
        details["attention"] = slot["attention"][:length, : len(sources)].tolist()
        pairs = [(source, place) for place, source in enumerate(slot["alignment"]) if source >= 0]
        details["alignment"] = " ".join(f"{source}-{place}" for source, place in sorted(pairs))
    return Hypothesis(
        slot["text"].decode(), float(slot["score"]), bool(slot["finished"]), length, **details
    )
