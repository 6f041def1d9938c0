"""What the translator asks of whatever decodes for it: sentences in, hypotheses out."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from kerasnmt.results.hypothesis import Hypothesis
from kerasnmt.terminology.glossary import Glossary
from kerasnmt.tokenizers.base import PromptParts


class ChatMessage(NamedTuple):
    """One turn of a chat."""

    role: str
    content: str


class Guide(NamedTuple):
    """The wording of one near match, which a sentence's search is drawn to."""

    tokens: Sequence[int]  # see `search.guidance`
    ceilings: Sequence[float]  # the most that each token may gain
    weight: float
    unknown: Sequence[int]  # the source ids of the sentence's words that the match lacks


@dataclasses.dataclass(eq=False)
class Sentence:
    """One row of a batch. An engine reads it, and the translator's steps fill in the last three."""

    source: str  # as written
    text: str  # as the model is shown it: normalised, with a MARK for each of `placeholders`
    length: int  # in tokens, with what its own `prompt` adds to the usual one
    index: int = 0  # of its text, among those of the call
    gap: str = ""  # the white space before it
    placeholders: tuple[str, ...] = ()
    source_prefix: str = ""
    target_prefix: str = ""
    capitals: bool = False  # it is written in capitals
    required: tuple[str, ...] = ()  # phrases that the search must write
    guides: Sequence[Guide] = ()  # heeded if the call has a memory
    prompt: PromptParts | None = None  # a language model reads this in place of the usual one
    guided_prompt: PromptParts | None = None  # or else this, which shows it near matches
    glossary: Glossary | None = None
    seed: int | None = None
    wanted: int = 1  # how many of the hypotheses must be the best ones

    beam: Sequence[Hypothesis] | None = None  # all that the engine found
    hypotheses: Sequence[Hypothesis] = ()  # those that are chosen, best first
    checked: Sequence[Hypothesis] | None = None  # `hypotheses` itself, once `check` has run

    def variant(self, **changes: Any) -> "Sentence":
        """A copy with other inputs, which has yet to be decoded. A second attempt has no guides."""
        unguided: dict[str, Any] = {"guides": (), "guided_prompt": None}
        return dataclasses.replace(self, **changes, **unguided, beam=None, hypotheses=())


# Takes a sentence and its hypotheses.
Arrival = Callable[[Sentence, list[Hypothesis]], object]


class Engine(Protocol):
    def decode(
        self, sentences: Sequence[Sentence], early: Arrival | None = None
    ) -> list[list[Hypothesis]]:
        """Each sentence's hypotheses, best first. They do not depend on the other sentences.

        An engine that has some before the others may also hand those to `early`.
        """


class BatchEngine(Protocol):
    """Runs all that it is given as one batch: a live model's graph, or an export.

    Two that compare equal give the same answers, so their sentences may share a batch.
    """

    def decode(self, sentences: Sequence[Sentence]) -> list[list[Hypothesis]]: ...

    @property
    def beams(self) -> int: ...

    @property
    def on_gpu(self) -> bool: ...


# Makes an engine for any number of sentences: `batching.SideBySide`, or the server's batcher.
Batching = Callable[[BatchEngine], Engine]
