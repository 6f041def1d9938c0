"""A call may reuse what an earlier one made of its options, but never when anything has changed."""

import dataclasses

import numpy as np
import pytest

import kerasnmt
from kerasnmt.engine import recent
from tests import tiny

SOURCE, TARGET = max(tiny.pairs(12, seed=5))


@pytest.fixture(scope="module")
def own(translator_file):
    return kerasnmt.Translator.load(translator_file)


def test_the_same_options_are_read_once(own, monkeypatch):
    own.translate([SOURCE], alpha=0.5)
    monkeypatch.setattr(recent, "DecodingSetup", None)
    assert own.translate([SOURCE], alpha=0.5) == [TARGET]


def test_a_change_to_the_translator_or_its_search_holds_from_the_next_call(own, monkeypatch):
    assert own.hypotheses([SOURCE])[0][0].length > 2
    search = own.model.beam_search
    monkeypatch.setattr(
        search, "settings", dataclasses.replace(search.settings, max_decode_length=2)
    )
    assert own.hypotheses([SOURCE])[0][0].length == 2
    monkeypatch.setattr(own, "max_source_length", 2)
    with pytest.raises(kerasnmt.RefusedText):
        own.hypotheses([SOURCE])


def test_an_equal_value_of_another_type_is_still_refused(own):
    own.translate([SOURCE], beam_size=4)
    with pytest.raises(ValueError, match="beam_size"):
        own.translate([SOURCE], beam_size=4.0)


def test_a_file_is_read_again(own, tmp_path):
    path, size = tmp_path / "shortlist.npz", own.tokenizer.vocab_size
    kerasnmt.Shortlist(np.zeros([size, 1]), np.arange(size), own.tokenizer.fingerprint).save(path)
    assert own.can_translate(shortlist=str(path))
    path.write_text("damaged")
    with pytest.raises(ValueError, match="not a complete"):
        own.can_translate(shortlist=str(path))
