"""Only words are translated, whatever syntax they stand in, and quantities keep their value."""

import random
import re

import pytest
import tensorflow as tf

from tests.translator.test_safeguards import Scripted, best

GERMAN = {"source_language": "en", "target_language": "de"}
_SIGNS, _CLOSING = "!#$%&*+-/:;<=>?@\\^_|~§¤([{", str.maketrans("<>([{", "><)]}")
# An aside, emphasis, dashes, or a percent sign: these are prose, whatever they are put round.
_PROSE = re.compile(r"[(\[*]+\w+[)\]*]+|-+\w+-+|--\w+|[-(\[*]+(--|[<{%@$\\_]).*|%[%{].*")
_WORDS = ["house", "window", "value"]


def invented(count):
    """Each word is between signs, which are mirrored, repeated or only in front."""
    chance, found = random.Random(26), []
    while len(found) < count:
        opening = "".join(chance.choices(_SIGNS, k=chance.randint(1, 3)))
        mirrored = opening[::-1].translate(_CLOSING)
        closing = mirrored if set(opening) & set("([{*") else chance.choice([mirrored, opening, ""])
        variable = opening + chance.choice(_WORDS) + closing
        if not _PROSE.fullmatch(variable):
            found.append(variable)
    return found


class Careless:
    """An engine that keeps placeholders, translates every other word, and spaces out all signs."""

    def __call__(self, engine):
        return self

    def decode(self, sentences, early=None):
        return [Scripted([self.translated(each)]).decode([each])[0] for each in sentences]

    def translated(self, sentence):
        text = re.sub(r"[a-z]+", lambda word: word[0][::-1], sentence.text)
        text, runs = re.sub(r"([^\w\s\ufffc.])", r" \1 ", text), iter(sentence.placeholders)
        return re.sub("\ufffc", lambda _: next(runs), text)


def test_invented_syntaxes_come_through_a_careless_model(translator):
    variables = invented(600)
    texts = [f"red {each} runs." for each in variables]
    found = translator.hypotheses(texts, batching=Careless())
    assert [each.text for (each,) in found] == [f"der {each} snur." for each in variables]
    unmended = translator.hypotheses(texts, batching=Careless(), retry=False)
    changed = [h for v, (h,) in zip(variables, unmended, strict=True) if v not in h.text]
    assert len(changed) > 400
    assert [each.text for each in changed if "code" not in each.flags] == []


@pytest.mark.filterwarnings("ignore::kerasnmt.TranslationWarning")
def test_invented_syntaxes_come_through_a_graph(translator):
    variables = invented(40)
    found = translator(tf.constant([f"red {each} runs." for each in variables])).numpy()
    assert [v for v, text in zip(variables, found, strict=True) if v not in text.decode()] == []


def test_invented_syntaxes_come_through_t5_small(t5_small):
    variables = invented(100)
    frames = ["Try again in {} minutes.", "Your {} is ready.", "{} was deleted.", "Welcome to {}."]
    texts = [frames[at % len(frames)].format(each) for at, each in enumerate(variables)]
    found = [each[0] for each in t5_small.hypotheses(texts, **GERMAN)]
    assert [(v, h.text) for v, h in zip(variables, found, strict=True) if v not in h.text] == []
    assert sum(bool(each.flags) for each in found) < 20


def test_code_that_cannot_be_carried_is_flagged(translator):
    text = " dog ".join(f":key{at}" for at in range(65))
    assert "code" in best(translator, text, batching=Careless()).flags


def test_a_glossarys_term_is_no_code(translator):
    engine = Scripted(["rot Handy."])
    found = best(translator, "red iPhone.", glossary={"iPhone": "Handy"}, batching=engine)
    assert (found.text, found.flags) == ("rot Handy.", [])


@pytest.mark.parametrize(
    ("source", "wrong", "carried"),
    [
        ("dog 30 feet.", "Hund 30 Meter.", "30 Fuß"),
        ("dog 1,622 miles.", "Hund 1.622 km.", "1.622 Meilen"),
        ("dog 1,250.500.", "Hund 1.250.500.", "1.250,500"),
        ("dog 1,622.", "Hund 1,622.", "1.622"),
    ],
)
def test_a_quantity_is_carried_as_the_target_writes_it(translator, source, wrong, carried):
    engine = Scripted([wrong], [f"Hund {carried}."])
    found = best(translator, source, batching=engine, **GERMAN)
    assert (engine.calls[1].placeholders, found.flags) == ((carried,), [])


T5_CASES = {
    "The wall is 30 feet high.": "30 Fuß",
    "Your link expires in :days days.": ":days Tagen",
    "Note: the shop is closed.": "^Hinweis: ",
    "Try again in %minutes% minutes.": "%minutes% Minuten",
    "It rose 5% in May and 3% in June.": "Mai.*Juni",
    "Delete all files? [y/N]": r"Dateien.*\[y/N\]$",
    "MMMM yyyy": "^MMMM yyyy$",
    "@:common.save": r"^@:common\.save$",
    "Set window.MAX_SIZE before you start.": r" window\.MAX_SIZE ",
    "§cWarning: §fyour island": r"^§cWarnung: §f\w+ Insel",
    "[color=red]menu[/color]": r"^\[color=red\]Menü\[/color\]$",
    "Read `the guide <https://example.com>`_ first.": r"`d\w+ Leitfaden <https://example.com>`_",
    "Red house\tThe dog runs\tOpen the window": "^Rotes Haus\tDer Hund läuft\t.*Fenster",
}
T5_FRENCH = {
    "{name} invited you.": "{name} vous a invité.",
    "{0} was deleted.": "{0} a été supprimé.",
    "{count} files were deleted.": "{count} fichiers ont été supprimés.",
}


def test_t5_small_writes_three_decimals_rightly_or_is_flagged(t5_small):
    """Whether the beam holds the right form depends on the CPU's rounding."""
    ((found,),) = t5_small.hypotheses(["The total is 1,250.500 dinars."], **GERMAN)
    assert found.flags == ([] if "1.250,5" in found.text else ["number"])


def test_t5_small(t5_small):
    found = t5_small.hypotheses(list(T5_CASES), **GERMAN)
    for (each,), pattern in zip(found, T5_CASES.values(), strict=True):
        assert re.search(pattern, each.text), each
        assert not each.flags
    assert t5_small.translate(list(T5_FRENCH), target_language="fr") == list(T5_FRENCH.values())
