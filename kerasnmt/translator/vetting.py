"""Keeps a guided translation only if it says what its sentence does, and not what its match does.

The search's own evidence clears most. The model is asked about the rest, and where a doubt
remains, the sentence is translated again without guides.
"""

import dataclasses
import functools
from collections.abc import Sequence

from kerasnmt.checks.omissions import omits
from kerasnmt.engine.decoding_setup import DecodingSetup
from kerasnmt.engine.graphs import Graphs
from kerasnmt.engine.interface import Sentence
from kerasnmt.results.hypothesis import Hypothesis
from kerasnmt.translator import rivals
from kerasnmt.translator.decoder import SentenceDecoder
from kerasnmt.translator.guiding import Guided
from kerasnmt.translator.mending import check_early, flagged
from kerasnmt.translator.overlap import Words, skips
from kerasnmt.translator.quoting import count_marks, requoted

# Following a match makes it easy to skip a word, so that check looks closer than usual.
_STRICTNESS = 2.0
# Shares of the length that a translation is expected to have, and of the plain translation's.
_VERY_SHORT, _SHORT, _SHORTER = 0.79, 0.95, 0.88
_BRACKETS = "()[]{}"


def decode_and_vet(
    sentences: Sequence[Sentence],
    guided: Sequence[Guided],
    decoder: SentenceDecoder,
    graphs: Graphs,
) -> None:
    """Decodes all the sentences. Each that is `guided` is left its guided hypotheses, with their
    `match`, or else its plain ones."""
    # These have a narrower beam, which saves time only in batches of their own.
    decoder.decode([each.sentence for each in guided])
    faithful = _faithful(guided, graphs)
    plain = {
        each.sentence: each.sentence.variant()
        for each, own in zip(guided, faithful, strict=True)
        if not own or any(_may_omit(each, one) or _loses_signs(each, one) for one in own)
    }
    rest = [*(each for each in sentences if each.beam is None), *plain.values()]
    decoder.decode(rest, meanwhile=functools.partial(check_early, graphs.setup))
    for each, own in zip(guided, faithful, strict=True):
        sentence, again = each.sentence, plain.get(each.sentence)
        usual = again.hypotheses[0] if again and again.hypotheses else None
        sound = [one for one in own if not (usual and _is_worse(each, one, usual))]
        sentence.guides, sentence.guided_prompt = (), None
        if again and not (sound and sound[0] is own[0]):
            sentence.beam, sentence.hypotheses = again.beam, again.hypotheses
        else:
            kept = [dataclasses.replace(one, match=each.match) for one in sound]
            sentence.beam = sentence.hypotheses = kept


def _faithful(guided: Sequence[Guided], graphs: Graphs) -> list[list[Hypothesis]]:
    """Each sentence's hypotheses that are whole and fit no rival, with the memory's quotation
    marks. A sentence whose best one fails has none."""
    quoted = [
        [
            dataclasses.replace(one, text=requoted(one.text, each.sentence.source, each.quotes))
            for one in each.sentence.hypotheses
        ]
        for each in guided
    ]
    whole = [
        (each, one)
        for each, own in zip(guided, quoted, strict=True)
        for one in own
        if _is_whole(each, one, graphs.setup)
    ]
    verdicts = zip(whole, rivals.fit_best(whole, graphs), strict=True)
    passed = {id(one) for (_, one), fits in verdicts if fits}
    return [
        [e for e in own if id(e) in passed] if own and id(own[0]) in passed else []
        for own in quoted
    ]


def _is_whole(guided: Guided, hypothesis: Hypothesis, setup: DecodingSetup) -> bool:
    """A flagged translation is left to the plain search, whose faults `mend` knows how to treat."""
    has_flags = flagged(guided.sentence, hypothesis, setup).flags
    return not (has_flags or skips(guided.outline, Words.of(hypothesis.text).words()))


def _is_worse(guided: Guided, hypothesis: Hypothesis, plain: Hypothesis) -> bool:
    """What the model writes without a guide too is not the match's doing."""
    omitted = _may_omit(guided, hypothesis) and len(hypothesis.text) < _SHORTER * len(plain.text)
    return omitted or (_loses_signs(guided, hypothesis) and not _loses_signs(guided, plain))


def _may_omit(guided: Guided, hypothesis: Hypothesis) -> bool:
    """Attention alone cannot tell, as the model may look at a word and still follow the guide."""
    share, evidence = len(hypothesis.text) / guided.expected_length, hypothesis.evidence
    written = hypothesis.length - hypothesis.finished
    is_neglected = bool(evidence and omits(evidence, written, _STRICTNESS))
    return share < (_SHORT if is_neglected else _VERY_SHORT)


def _loses_signs(guided: Guided, hypothesis: Hypothesis) -> bool:
    """A match may have no quotation marks or brackets, or other ones than the model writes."""
    source, text = guided.sentence.source, hypothesis.text
    return (
        count_marks(text) < count_marks(source)
        or (text.count('"') - source.count('"')) % 2 == 1
        or any(text.count(each) < source.count(each) for each in _BRACKETS)
    )
