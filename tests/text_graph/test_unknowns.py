import re

import numpy as np
import pytest
import tensorflow as tf

from kerasnmt.marks import UNKNOWN
from kerasnmt.text_graph import amounts, unknowns
from tests import tiny

KNOWN = ("öffnen", "ärzte", "èrzte", "ämter", "ökonom", "ängste", "östlich", "äpfel")


class Judge:
    """A model that writes German, and knows a few words."""

    def __init__(self, tokenizer):
        self._first = np.array([1e-6 if "è" in each else 1e-2 for each in tokenizer.pieces], "f")
        self.drafts = []

    def first_tokens(self, rows):
        return tf.tile(self._first[None], [tf.size(rows), 1])

    def log_probs(self, rows, drafts, owners, beginnings):
        self.drafts = [each.decode() for each in drafts.numpy()]
        texts = [each.decode() for each in beginnings.numpy()]
        assert all(self.drafts[n].startswith(text) for n, text in zip(owners, texts, strict=True))
        words = [re.findall(r"\w+", text) for text in texts]
        return tf.constant(
            [sum((-2.0 if w in KNOWN else -12.0 for w in own), 0.0) for own in words]
        )


def restored(texts, sources):
    """The texts, and the drafts that the model read. "?" is the unknown token."""
    small = "abcdefghijklmnopqrstuvwxyz"
    tokenizer = tiny.small_tokenizer([small + small.upper() + "äöè"])
    judge, letters = Judge(tokenizer), unknowns.MissingLetters(tokenizer)
    marked = tf.constant([each.replace("?", UNKNOWN) for each in texts])
    found = unknowns.restore(marked, tf.constant(sources), letters, judge)
    both = ([each.decode() for each in found.numpy()], judge.drafts)
    return [[each.replace(UNKNOWN, "?") for each in side] for side in both]


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("?ffnen Sie den ?rzte-Raum", "Öffnen Sie den Ärzte-Raum"),
        ("Herr Rodr?guez aus ?land", "Herr Rodriguez aus Aland"),
        ("?ffnen, ?xyz, ?ffnen", "Öffnen, ?xyz, Öffnen"),
        ("Ein ?xyz, ein ? und w?s", "Ein ?xyz, ein ? und w?s"),
    ],
)
def test_an_unknown_token_is_restored_or_stays(text, wanted):
    found, _ = restored(["None here", text], ["Oland", "Mr Rodriguez of Aland was"])
    assert found == ["None here", wanted]


def test_a_few_words_are_each_judged_with_the_others_unknown():
    _, drafts = restored(["Für ?mter, ?ngste und ?pfel."], [""])
    wanted = ["Für {}mter", "Für ?mter, {}ngste", "Für ?mter, ?ngste und {}pfel"]
    assert sorted(drafts) == sorted(each.format(letter) for each in wanted for letter in "äöè")


def test_the_drafts_do_not_grow_with_the_words():
    words = "Öffnen, Ärzte für Ämter (Ökonom) Ängste ?xyz Östlich-Äpfel. "
    wanted = [words * 3, "Äpfel", words[8:]]
    found, drafts = restored([re.sub("[ÄÖ]", "?", each) for each in wanted], [""] * 3)
    assert found == wanted
    assert len(drafts) == 3 + 3 + 3


def test_only_a_slip_in_one_long_number_is_mended():
    rows = [
        ("It had 1,622 in 1914.", "1914 hatte es 1.222.", "1914 hatte es 1.622."),
        ("It had 12,345.", "Es hatte 12 354.", "Es hatte 12 345."),
        ("It is 1,000 miles.", "Es sind 1.600 km.", "Es sind 1.600 km."),
        ("It is 1,234 miles.", "Es sind 1.985 km.", "Es sind 1.985 km."),
        ("1,622 and 1,733", "1.222 und 1.333", "1.222 und 1.333"),
        ("1,622", "16.222", "16.222"),
        ("", "", ""),
    ]
    sources, texts, wanted = (list(column) for column in zip(*rows, strict=True))
    found = amounts.mend_digits(tf.constant(sources), tf.constant(texts))
    assert [each.decode() for each in found.numpy()] == wanted
    lost = amounts.loses_a_long_number(tf.constant(sources), found)
    assert lost.numpy().tolist() == [False, False, True, True, True, True, False]
