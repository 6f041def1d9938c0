"""Restoring unknown tokens, against a scripted engine."""

from types import SimpleNamespace

import pytest

from kerasnmt import Hypothesis
from kerasnmt.engine.interface import Sentence
from kerasnmt.translator.decoder import SentenceDecoder

BEAM = ["\uffffl und \uffffpfel.", "\uffffl und \uffffpfel\nhier", "\uffffle, gut", "Fett"]


@pytest.mark.parametrize(("restores", "letter"), [(True, "Ö"), (False, "\ufffd")])
def test_a_start_that_hypotheses_share_is_restored_once(restores, letter):
    asked = []

    def restore_unknown(pairs):
        asked.extend(pair[1:] for pair in pairs)
        return [pair[-1].replace("\uffff", "Ö") for pair in pairs]

    beam = [Hypothesis(text, -rank) for rank, text in enumerate(BEAM)]
    setup = SimpleNamespace(options=SimpleNamespace(mbr=0, restore_unknown=restores))
    decoder = SentenceDecoder(
        SimpleNamespace(decode=lambda sentences, early: [beam] * len(sentences)),
        SimpleNamespace(setup=setup, restore_unknown=restore_unknown),
    )
    for source in ("oil", "oil", "oils"):
        sentence = Sentence(source, source, 1, wanted=4)
        decoder.decode([sentence])
        assert [each.text for each in sentence.hypotheses] == [
            each.replace("\uffff", letter) for each in BEAM
        ]
    starts = ["\uffffl und \uffffpfel", "\uffffle"] * restores
    assert asked == [(source, start) for source in ("oil", "oils") for start in starts]
