"""The options of one translation call or one export."""

import dataclasses
from typing import Any

from kerasnmt.checks import check_integer
from kerasnmt.search.settings import MAX_DECODE_LENGTH, SearchSettings


@dataclasses.dataclass(frozen=True)
class Options:
    """Keyword arguments of `Translator.translate`. None keeps the model's own search setting."""

    beam_size: int | None = None
    alpha: float | None = None
    n_best: int = 1
    max_length: int | None = None
    min_length: int | None = None
    ops: str | None = None
    source_prefix: str = ""

    def __post_init__(self) -> None:
        check_integer("n_best", self.n_best, 1)
        if self.max_length is not None:
            check_integer("max_length", self.max_length, 1, MAX_DECODE_LENGTH)
        if self.min_length is not None:
            check_integer("min_length", self.min_length, 0, self.max_length or MAX_DECODE_LENGTH)
        if not isinstance(self.source_prefix, str):
            raise ValueError(f"source_prefix must be a string, got {self.source_prefix!r}")

    def applied_to(self, settings: SearchSettings) -> SearchSettings:
        given: dict[str, Any] = {
            "beam_size": self.beam_size,
            "alpha": self.alpha,
            "max_decode_length": self.max_length,
            "min_decode_length": self.min_length,
            "ops": self.ops,
        }
        changes = {name: value for name, value in given.items() if value is not None}
        changes.setdefault("beam_size", max(settings.beam_size, self.n_best))
        return dataclasses.replace(settings, n_best=self.n_best, **changes)
