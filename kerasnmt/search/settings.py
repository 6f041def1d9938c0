"""The settings of a search."""

import dataclasses

from kerasnmt.checks import check_choice, check_integer, check_number
from kerasnmt.ops.library import OPS_CHOICES

MAX_BEAM_SIZE = 1024
MAX_DECODE_LENGTH = 16384


@dataclasses.dataclass(frozen=True)
class SearchSettings:
    """Each field is also an argument of `SequenceBeamSearch`. docs/search.md describes them."""

    beam_size: int = 4
    alpha: float = 0.6
    max_decode_length: int = 64
    min_decode_length: int = 1
    eos_id: int = 2
    n_best: int = 1
    ops: str = "auto"
    banned_ids: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        check_integer("beam_size", self.beam_size, 1, MAX_BEAM_SIZE)
        check_integer("n_best", self.n_best, 1)
        check_number("alpha", self.alpha, 0, below=10)
        check_integer("max_decode_length", self.max_decode_length, 1, MAX_DECODE_LENGTH)
        check_integer("min_decode_length", self.min_decode_length, 0, self.max_decode_length)
        check_integer("eos_id", self.eos_id, 0)
        check_choice("ops", self.ops, OPS_CHOICES)
        if self.n_best > self.beam_size:
            raise ValueError(f"n_best={self.n_best} must be at most beam_size={self.beam_size}")
        for token in self.banned_ids:
            check_integer("each of banned_ids", token, 0)
        # JSON turns tuples into lists, and settings must stay hashable.
        object.__setattr__(self, "banned_ids", tuple(map(int, self.banned_ids)))

    @property
    def candidates(self) -> int:
        """At most `beam_size` extensions end, so twice as many always refill the beam."""
        return 1 if self.beam_size == 1 else 2 * self.beam_size
