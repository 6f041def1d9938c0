"""Checks each sentence's translation, and tries again where a fault can be mended."""

from collections.abc import Sequence

import regex

from kerasnmt.checks import characters, code, inspection, numbers
from kerasnmt.engine.decoding_setup import ALTERNATIVES, DecodingSetup
from kerasnmt.engine.interface import Sentence
from kerasnmt.languages import locale_of
from kerasnmt.marks import MARK
from kerasnmt.results import flags
from kerasnmt.results.hypothesis import Hypothesis
from kerasnmt.translator import carrying
from kerasnmt.translator.decoder import SentenceDecoder
from kerasnmt.translator.terms import apply_glossary

_MENDABLE = {
    *(flags.NUMBER, flags.CURRENCY, flags.UNIT, flags.CHARACTER, flags.UNKNOWN_TOKEN),
    *(flags.LOOP, flags.OMISSION, flags.COPY),
}
# A replacement that only just passed would hide the fault rather than mend it.
_STRICTNESS = 2.0
# Carried as it is, "1,622" may be read as a fraction.
_GROUPED = regex.compile(r"[.,][0-9]{3}")


def check(sentences: Sequence[Sentence], setup: DecodingSetup) -> None:
    """Keeps the hypotheses that are wanted, and gives each its flags."""
    for each in sentences:
        if each.hypotheses is not each.checked:
            kept = each.hypotheses[: each.wanted]
            each.hypotheses = each.checked = [flagged(each, one, setup) for one in kept]


def check_early(setup: DecodingSetup, sentence: Sentence) -> None:
    """Checks a sentence while later batches run. After the last, all cores but one would idle."""
    if not sentence.glossary:
        check([sentence], setup)


def mend(sentences: Sequence[Sentence], decoder: SentenceDecoder) -> None:
    """Puts first a hypothesis that passes every check, where the best fails and one is found."""
    setup = decoder.setup
    if not setup.retries:
        return
    _carry_changed_code(sentences, decoder)
    failed = list(filter(_is_mendable, sentences))
    for second_attempt in (_runners_up, _with_losses_carried):
        attempts = {each: again for each in failed if (again := second_attempt(each, setup))}
        decoder.decode(list(attempts.values()), spare=setup.alternatives - 1)
        apply_glossary(list(attempts.values()), decoder)
        mended = {each for each, again in attempts.items() if _take_sound(each, again, setup)}
        failed = [each for each in failed if each not in mended]


def _carry_changed_code(sentences: Sequence[Sentence], decoder: SentenceDecoder) -> None:
    """Where code was changed, translates again with all the sentence's code as placeholders.

    That result is taken whatever else is wrong with it, since changed code breaks a program.
    """
    setup, changed = decoder.setup, []
    for each in sentences:
        # With the checks on, a translation without flags is known to be whole.
        if each.hypotheses and (each.hypotheses[0].flags or not setup.options.checks):
            masked = _with_code(each, setup)
            if masked and _loses_code(masked, each.hypotheses[0]) and _fits(masked, setup):
                (each.text, each.placeholders), each.beam = masked, None
                changed.append(each)
    decoder.decode(changed)
    apply_glossary(changed, decoder)
    check(changed, setup)


def _with_code(sentence: Sentence, setup: DecodingSetup) -> carrying.MaskedSentence | None:
    return carrying.with_code(sentence) if setup.options.placeholders else None


def _loses_code(masked: carrying.MaskedSentence, hypothesis: Hypothesis) -> bool:
    return bool(hypothesis.length) and code.loses_code(
        masked.placeholders, masked.filled, hypothesis.text
    )


def _fits(masked: carrying.MaskedSentence, setup: DecodingSetup) -> bool:
    """Whether there are enough stand-ins, with those that rare characters may take."""
    vocabulary = setup.model.vocabulary
    words = masked.text.replace(MARK, " ").split()
    rare = sum(not set(each) <= vocabulary.alphabet.known for each in words)
    return len(masked.placeholders) + rare <= vocabulary.stand_ins.most_runs


def _locales(sentence: Sentence, setup: DecodingSetup) -> numbers.Locales:
    """A sentence's own prefix or language tag outranks the languages of the call."""
    for pair, prefix in (setup.model.prefixes or {}).items():
        if prefix == sentence.source_prefix:
            known = setup.languages if prefix == setup.source_prefix else (None, None)
            return numbers.Locales(
                *(locale_of(a or b) for a, b in zip(known, pair.split(">"), strict=True))
            )
    if sentence.source_prefix != setup.source_prefix:
        return numbers.UNKNOWN_LOCALES
    return numbers.Locales(*map(locale_of, setup.languages))


def flagged(
    sentence: Sentence, hypothesis: Hypothesis, setup: DecodingSetup, strictness: float = 1.0
) -> Hypothesis:
    """A copy of the hypothesis with the flags of every check that it fails."""
    found = inspection.facts(sentence.source, hypothesis)
    if setup.options.checks and setup.translates:
        masked, locales = _with_code(sentence, setup), _locales(sentence, setup)
        kept = (masked or sentence).placeholders
        found += inspection.suspicions(sentence.source, hypothesis, kept, strictness, locales)
        if masked and _loses_code(masked, hypothesis):
            found.append(flags.CODE)
    return hypothesis.with_flags(found) if found else hypothesis


def _is_mendable(sentence: Sentence) -> bool:
    if not (sentence.hypotheses and sentence.hypotheses[0].length):
        return False
    faults = set(sentence.hypotheses[0].flags)
    # Where the model is at a loss, its other hypotheses are no better.
    return bool(faults & _MENDABLE) and faults != {flags.OMISSION, flags.LOW_CONFIDENCE}


def _runners_up(sentence: Sentence, setup: DecodingSetup) -> Sentence | None:
    """The first attempt: the other hypotheses of the same search."""
    if setup.alternatives == 1:
        return None
    # Wanting one, however many the caller does, keeps the best the same for every n_best.
    again = sentence.variant(wanted=1)
    again.beam = sentence.beam if sentence.wanted == 1 else None
    return again


def _with_losses_carried(sentence: Sentence, setup: DecodingSetup) -> Sentence | None:
    """The second attempt: the numbers, units, sums and signs that were lost become placeholders."""
    pair, locales = (sentence.text, sentence.hypotheses[0].text), _locales(sentence, setup)
    same = numbers.lost_amounts(*pair) + characters.lost_characters(*pair)
    respelled = numbers.lost_numbers(*pair, locales) | numbers.lost_quantities(*pair, locales)
    if any(map(_GROUPED.search, same if all(locales) else [*same, *respelled])):
        return None
    masked = carrying.with_parts(sentence, dict(zip(same, same, strict=True)) | respelled)
    if not (masked and _fits(masked, setup)):
        return None
    return sentence.variant(text=masked.text, placeholders=masked.placeholders, wanted=1)


def _take_sound(sentence: Sentence, attempt: Sentence, setup: DecodingSetup) -> bool:
    """Gives the sentence the attempt's first hypothesis that passes. False if none does."""
    for other in attempt.hypotheses[:ALTERNATIVES]:
        other = flagged(attempt, other, setup, _STRICTNESS)
        if set(other.flags) <= {flags.FORCED_TERM}:
            rest = [each for each in sentence.hypotheses if each.text != other.text]
            sentence.hypotheses = [other, *rest][: len(sentence.hypotheses)]
            return True
    return False
