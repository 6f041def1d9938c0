"""One translation of one text, as Python sees it."""

import dataclasses
import math

from kerasnmt.translation.batching import Row


@dataclasses.dataclass(frozen=True)
class Hypothesis:
    text: str
    score: float  # The log-probability divided by the length penalty.
    finished: bool  # False when it was cut at the length limit.
    length: int  # Generated tokens, the end token included.


def read_hypotheses(row: Row) -> list[Hypothesis]:
    """The filled slots of one text's answers, best first."""
    return [
        Hypothesis(
            text=row["text"][slot].decode(),
            score=float(score),
            finished=bool(row["finished"][slot]),
            length=int(row["length"][slot]),
        )
        for slot, score in enumerate(row["score"])
        if score > -math.inf
    ]
