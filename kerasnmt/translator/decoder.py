"""Gives sentences their hypotheses: searches, chooses among the results, and restores letters."""

import dataclasses
from collections.abc import Callable, Sequence

import regex

from kerasnmt.engine.batching import SideBySide
from kerasnmt.engine.graphs import Graphs
from kerasnmt.engine.interface import Engine, Sentence
from kerasnmt.marks import UNKNOWN, VISIBLE_MARK
from kerasnmt.results.hypothesis import Hypothesis
from kerasnmt.translator.mbr import by_consensus

# What follows a text's last word with an unknown token has no say in restoring it.
_TO_LAST_UNKNOWN = regex.compile(rf"(?s).*{UNKNOWN}\p{{L}}*")
# A larger batch spends more on padding than it saves.
_SCORED_TOGETHER = 8


def score_prefixes(sentences: Sequence[Sentence], graphs: Graphs) -> list[float]:
    """The log-probability of each sentence's `target_prefix`, as its whole translation."""
    scored = SideBySide(graphs.scoring_engine, _SCORED_TOGETHER).decode(sentences)
    return [best.score for best, *_ in scored]


class SentenceDecoder:
    def __init__(self, engine: Engine, graphs: Graphs) -> None:
        self._engine, self.graphs, self.setup = engine, graphs, graphs.setup
        # By source prefix, source and start of a translation, which runners-up mostly share.
        self._restored: dict[tuple[str, str, str], str] = {}

    def decode(
        self,
        sentences: Sequence[Sentence],
        spare: int = 0,
        meanwhile: Callable[[Sentence], object] = lambda sentence: None,
    ) -> None:
        """Fills in each sentence's `hypotheses`. One that has a `beam` needs no new search.

        Args:
            spare: Hypotheses to add to the `wanted` ones, of those that finished on the way.
            meanwhile: Is given sentences that are complete while others are still being decoded.
        """

        def fill(sentence: Sentence, beam: Sequence[Hypothesis]) -> None:
            sentence.beam, sentence.hypotheses = beam, beam[: sentence.wanted + spare]

        def early(sentence: Sentence, found: list[Hypothesis]) -> None:
            fill(sentence, self._ranked(found))
            if not any(UNKNOWN in each.text for each in sentence.hypotheses):
                meanwhile(sentence)

        for each in sentences:
            if each.beam is not None:
                fill(each, each.beam)
        if new := [each for each in sentences if each.beam is None]:
            for sentence, found in zip(new, self._engine.decode(new, early), strict=True):
                if sentence.beam is None:
                    fill(sentence, self._ranked(found))
        self._restore_unknown(sentences)

    def _ranked(self, beam: list[Hypothesis]) -> list[Hypothesis]:
        if not (count := self.setup.options.mbr):
            return beam
        texts, finished = [each.text for each in beam], [each.finished for each in beam]
        return [beam[index] for index in by_consensus(texts[:count], finished)]

    def _restore_unknown(self, sentences: Sequence[Sentence]) -> None:
        """Puts a letter, or else a visible mark, wherever the model wrote its unknown token."""
        starts = {
            (sentence, each.text): (sentence.source_prefix, sentence.source, start[0])
            for sentence in sentences
            for each in sentence.hypotheses
            if UNKNOWN in each.text and (start := _TO_LAST_UNKNOWN.match(each.text))
        }
        new = [pair for pair in dict.fromkeys(starts.values()) if pair not in self._restored]
        if new and self.setup.options.restore_unknown:
            self._restored.update(zip(new, self.graphs.restore_unknown(new), strict=True))

        def restored(sentence: Sentence, found: Hypothesis) -> Hypothesis:
            if not (pair := starts.get((sentence, found.text))):
                return found
            text = self._restored.get(pair, pair[-1]) + found.text.removeprefix(pair[-1])
            return dataclasses.replace(found, text=text.replace(UNKNOWN, VISIBLE_MARK))

        for sentence in {sentence for sentence, _ in starts}:
            sentence.hypotheses = [restored(sentence, each) for each in sentence.hypotheses]
