import dataclasses
import json
import re
import threading

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest

from kerasnmt.cli import main
from kerasnmt.engine.batching import SideBySide
from kerasnmt.results.hypothesis import Evidence, Hypothesis
from kerasnmt.translator import mending
from tests import tiny

# The model has never seen any of these, and must not get the chance to drop one.
CARRIED = [
    *(
        "Иван",
        "山田",
        "محمد",
        "Muñoz",
        "Ελένη",
        "🎉",
        "👨\u200d👩\u200d👧",
        "½",
        "10⁶",
        "m²",
        "¥4,500",
    ),
    *("\u221212", "≤", "{name}", "%1$,d", "`make it`", r"C:\Users\anna", "[[x]]", "$VAR"),
]
NUMBERS = ["47", "1,622", "2019"]


def best(translator, text, **options):
    return translator.hypotheses([text], **options)[0][0]


@hypothesis.settings(max_examples=60)
@hypothesis.given(st.lists(st.sampled_from([*CARRIED, *NUMBERS, *tiny.WORDS]), unique=True))
def test_everything_is_in_the_output_or_flagged(translator, parts):
    found = best(translator, " ".join(parts) + ".")
    assert [found.text.count(part) for part in CARRIED] == [parts.count(part) for part in CARRIED]
    digits = re.sub("[.,]", "", found.text)
    if any(part.replace(",", "") not in digits for part in parts if part in NUMBERS):
        assert "number" in found.flags


def test_capitals_invisible_characters_and_lines_without_words(translator):
    texts = ["RED DOG RUNS.", "re\u00add d\u200bog.", "42", "---", " 👍 ", "red dog. 🎉"]
    wanted = ["ROT HUND LÄUFT.", "rot Hund.", "42", "---", " 👍 ", "rot Hund. 🎉"]
    found = [each[0] for each in translator.hypotheses(texts)]
    assert [(each.text, each.flags) for each in found] == [(text, []) for text in wanted]
    unguarded = translator.translate(texts[:3], carry=False, normalize=False, retry=False)
    assert not set(unguarded) & set(wanted)


def test_a_sentence_that_the_model_cannot_read_is_kept_and_flagged(translator):
    found = best(translator, "Привет, как дела?")
    assert (found.text, found.flags) == ("Привет, как дела?", ["copy"])


@pytest.mark.parametrize(
    ("text", "has_span"),
    [
        ("red dog.\n\nПривет, как дела?\ncat sings.", True),
        ("<b>red dog.</b>\nПривет, как дела?", True),
        ("red dog.\nПривет, <b>как</b> дела?", False),
        ("{n, select, a {red dog.} other {Привет, как дела?}}", False),
    ],
    ids=["plain", "after a tag", "round a tag", "in a message"],
)
def test_a_flag_names_its_sentence(translator, text, has_span):
    found = best(translator, text)
    ((source, translation, flags, span),) = found.flagged_sentences
    assert (source, translation, flags) == ("Привет, как дела?", "Привет, как дела?", ["copy"])
    assert (span and found.text[slice(*span)]) == (translation if has_span else None)


def test_every_sentence_has_the_language_tag(translator):
    found = best(translator, "<2fr> dog.\ncat. Red bird.", alignments=True, retry=False)
    assert "".join(found.source_tokens).count("<0x3C><0x32>") == 3


def test_an_unknown_token_leaves_a_mark_and_a_flag(translator):
    found = best(translator, "dog.", unknown_reward=99, max_length=2, checks=False)
    assert (found.text, found.flags) == ("\ufffd\ufffd", ["cut", "unknown_token"])


def test_the_branches_of_a_message_are_translated(translator):
    message = "{n, plural, one {red dog.} other {blue cat.}}"
    assert best(translator, message).text == "{n, plural, one {rot Hund.} other {blau Katze.}}"


class Scripted:
    """An engine whose n-th search ends in the n-th list of texts, all well attended and sure."""

    def __init__(self, *texts):
        self.texts, self.calls = texts, []

    def __call__(self, engine):
        return self

    def decode(self, sentences, early=None):
        spoken, evidence = self.texts[len(self.calls)], Evidence(np.zeros(9), np.zeros(9, bool))
        self.calls += sentences
        return [[Hypothesis(t, -rank, True, 9, evidence=evidence) for rank, t in enumerate(spoken)]]


def test_the_next_hypothesis_that_passes_is_taken_without_another_search(translator):
    spoken = ["Hund 74.", "Hund.", "Hund 47.", "Hunde 47."]
    engine = Scripted(spoken)
    found = best(translator, "dog 47.", batching=engine)
    assert (found.text, found.flags, len(engine.calls)) == ("Hund 47.", [], 1)
    (several,) = translator.hypotheses(["dog 47."], n_best=3, batching=Scripted(spoken, spoken))
    assert [each.text for each in several] == ["Hund 47.", "Hund 74.", "Hund."]
    for options, flags in [({"retry": False}, ["number"]), ({"checks": False}, [])]:
        found = best(translator, "dog 47.", batching=Scripted(spoken), **options)
        assert (found.text, found.flags) == ("Hund 74.", flags)


@pytest.mark.parametrize(
    ("second", "text", "flags"),
    [
        ("Hund $30 {x}.", "Hund $30 {x}.", []),
        ("Hund $30 Euro {x}.", "Hund 30 Euro {x}.", ["currency"]),
    ],
)
def test_what_no_hypothesis_keeps_is_carried(translator, second, text, flags):
    engine = Scripted(["Hund 30 Euro {x}."], [second])
    found = best(translator, "dog $30 cat {x}.", batching=engine)
    assert engine.calls[1].placeholders == ("$30", "{x}")
    assert (found.text, found.flags) == (text, flags)


def test_the_command_counts_and_reports(translator_file, tmp_path, capsys):
    source, report = tmp_path / "in", tmp_path / "report.html"
    source.write_text("red dog.\nПривет мир\n", "utf-8")
    flags = [f"--input={source}", f"--report={report}", "--format=jsonl"]
    assert main(["translate", str(translator_file), *flags]) == 0
    out, err = capsys.readouterr()
    assert [json.loads(line)["hypotheses"][0]["flags"] for line in out.splitlines()] == [
        [],
        ["copy"],
    ]
    assert err == "kerasnmt: 2 lines, 1 flagged (1 copy)\n"
    page = report.read_text("utf-8")
    assert page.index("Привет") < page.index("rot Hund.")


def test_a_file_is_translated_by_its_extension(translator, tmp_path):
    page = '# rot Hund.<a id="red-dog"></a>\n\n    cat.\n'
    for name, wanted in [("a.md", page), ("a.txt", "\n\n    Katze.\n")]:
        (tmp_path / name).write_text("# red dog.\n\n    cat.\n")
        review = translator.translate_file(tmp_path / name, tmp_path / "out")
        assert (tmp_path / "out").read_text().endswith(wanted)
    assert review.total == 3
    with pytest.raises(ValueError, match="would replace the input"):
        translator.translate_file(tmp_path / "a.md", tmp_path / "a.md")
    rst = (tmp_path / "a.md").rename(tmp_path / "a.rst")
    with pytest.raises(ValueError, match="is reStructuredText"):
        translator.translate_file(rst, tmp_path / "out")
    assert translator.translate_file(rst, tmp_path / "out", input_format="text").total == 3


T5_CASES = {
    "Look at this, everyone! A picture from our holiday.": ["alle", "Urlaub"],
    "Open the window, please.": ["Öffnen"],
    "Egypt is hot. This is the end of an era.": ["Ägypten", "Ära"],
    "The prize went to Sofía Muñoz.": ["Sofía Muñoz"],
    "It weighs ½ kg.": ["½ kg"],
    "The army had 1,622 doctors.": ["1.622", "Ärzte"],
    "It is worth $300 million (£230 million).": ["$300", "£230"],
    "WHERE IS THE NEAREST STATION?": ["WO IST"],
    "I have <i>never</i> seen the <b>red car</b> before.": ["<i>nie</i>", "<b>rote Auto</b>"],
}


def test_t5_small(t5_small):
    found = t5_small.hypotheses(list(T5_CASES), source_language="en", target_language="de")
    for (each,), parts in zip(found, T5_CASES.values(), strict=True):
        assert all(part in each.text for part in parts), each
        assert not each.flags


def test_sentences_are_checked_once_and_while_later_batches_run(translator, monkeypatch):
    texts = [" ".join(list(tiny.WORDS)[: n + 1]) + " 47" for n in range(6)]
    wanted, events = translator.hypotheses(texts, retry=False), []
    flagged, keep_going = mending.flagged, threading.Event()

    def check(sentence, *rest):
        events.append(sentence.source)
        keep_going.set()
        return flagged(sentence, *rest)

    def decode(engine, sentences):
        # The shortest sentence comes last, and waits for the first check.
        assert sentences[0].source != texts[0] or keep_going.wait(10)
        return engine.decode(sentences)

    def batching(engine):
        return SideBySide(dataclasses.replace(engine, decode=lambda s: decode(engine, s)), 1)

    monkeypatch.setattr(mending, "flagged", check)
    assert translator.hypotheses(texts, retry=False, batching=batching) == wanted
    assert sorted(events) == sorted(texts)
    assert any(best.flags for (best,) in wanted)
