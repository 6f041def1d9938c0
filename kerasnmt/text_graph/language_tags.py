"""The tag with which a text tells a multilingual model what to write: >>fra<<, <2fr> or <fr>."""

import functools
import re
from typing import NamedTuple

import tensorflow as tf

from kerasnmt.languages import language_of
from kerasnmt.marks import WORD_START
from kerasnmt.search.loop import when
from kerasnmt.text_graph.alphabet import NOTHING, Alphabet
from kerasnmt.tokenizers.base import Tokenizer
from kerasnmt.tokenizers.marian import MarianTokenizer

_CODE = r"[a-z]{2,3}(?:[-_][A-Za-z]{2,4}){0,2}"
_CERTAIN = rf">>[^<>\s]+<<|<2{_CODE}>"
_BARE = f"<{_CODE}>"
# Special tokens that vocabularies often have, and that only look like a language's code.
_SPECIAL = "<(?:pad|unk|bos|eos|sep|cls|eod|eol|eop|eot|num|url)>"
_HTML = "<(?:bdi|bdo|big|br|col|dd|del|dfn|div|dl|dt|em|hr|img|ins|kbd|li|map|nav|ol|pre|rp|rt|sub"
_HTML += "|sup|svg|td|th|tr|tt|ul|var|wbr|ph|it|mrk|bpt|ept|pc)>"


class Prefixed(NamedTuple):
    """Each field is [batch]."""

    tags: tf.Tensor  # string: the tag and a space, or ""
    texts: tf.Tensor  # string: what follows it
    unknown: tf.Tensor  # bool: the model does not have this tag


def label_of(tag: str) -> str:
    """`fr` for `<2fr>`."""
    return tag.strip("<>").removeprefix("2")


class LanguageTags:
    def __init__(self, tokenizer: Tokenizer, alphabet: Alphabet) -> None:
        # The others are told their languages by a frame, and to them a tag is only text.
        self._reads_tags = tokenizer.in_graph and not tokenizer.languages
        spellings = tokenizer.source_spellings if self._reads_tags else []
        pieces = (piece.removeprefix(WORD_START) for piece in spellings if "<" in piece)
        self.listed = [
            each
            for each in pieces
            if re.fullmatch(f"{_CERTAIN}|{_BARE}", each) and not re.fullmatch(_SPECIAL, each)
        ]
        # A vocabulary that was learned from tagged text may hold the tags in several pieces.
        spells = alphabet.has_bytes or {"<", ">"} <= alphabet.known
        self._takes_any = spells and not (self.listed or isinstance(tokenizer, MarianTokenizer))
        self._bare = self._takes_any or any(re.fullmatch(_BARE, each) for each in self.listed)

    @functools.cached_property
    def several(self) -> bool:
        """Whether the model writes several languages, and so cannot know which without a tag."""
        tags = (each for each in self.listed if not re.fullmatch(_HTML, each))
        return sum(language_of(label_of(each)) is not None for each in tags) > 1

    def take(self, texts: tf.Tensor) -> Prefixed:
        """`<fr>` could be markup, so it needs a space after it and no closing tag in its text."""
        untagged = Prefixed(tf.zeros_like(texts), texts, tf.zeros_like(texts, tf.bool))
        if not self._reads_tags:
            return untagged
        possible = tf.reduce_any(tf.strings.regex_full_match(texts, r"(?s)\s*[<>].*"))
        return when(possible, lambda: self._take(texts), untagged)

    def _take(self, texts: tf.Tensor) -> Prefixed:
        matches = tf.strings.regex_full_match
        opening = rf"(?s)^\s*({_CERTAIN}|{_BARE})[ \t]*(.*)"
        tags = tf.where(
            matches(texts, opening), tf.strings.regex_replace(texts, opening, r"\1"), ""
        )
        listed = matches(tags, "|".join([*map(re.escape, self.listed), NOTHING]))
        bare = self._bare & matches(texts, rf"(?s)\s*{_BARE} .*")
        bare &= ~matches(tags, _HTML) & ~matches(texts, "(?s).*</.*")
        found = listed | bare | matches(tags, _CERTAIN)
        rest = tf.where(found, tf.strings.regex_replace(texts, opening, r"\2"), texts)
        return Prefixed(
            tf.where(found, tags + " ", ""), rest, found & ~listed & (not self._takes_any)
        )
