"""Finds the letter that a model meant by its unknown token.

A model whose vocabulary lacks a letter of the target language has learned to write the unknown
token in its place: t5-small spells "Öffnen" as UNKNOWN + "ffnen".
"""

import collections
from typing import NamedTuple, Protocol

import tensorflow as tf

from kerasnmt.marks import UNKNOWN
from kerasnmt.ops.rows import repeated
from kerasnmt.text_graph import cutting
from kerasnmt.text_graph.cutting import Parts, select
from kerasnmt.tokenizers.base import Tokenizer

_WIDTH = len(UNKNOWN.encode())
_CONTEXT = 3  # letters after the unknown one that the vocabulary is asked about
_VOCABULARY_WEIGHT = 0.3  # its pieces are of several languages, so they count for little
_UNSEEN = 0.05  # stands in for a count of 0
_SCORED = 3  # letters that the model is asked about
_GROUPS = 3  # A text with more words than this has them judged together, which bounds the time.
# The best letter's total must beat the next by the first, and by the second over the word's length.
_MARGIN, _SHORT_WORD_MARGIN = 1.0, 4.0


class Judge(Protocol):
    """The model. `rows` say which sources are meant."""

    def first_tokens(self, rows: tf.Tensor) -> tf.Tensor:
        """[rows, vocab]: how likely each is to open the translation."""

    def log_probs(
        self, rows: tf.Tensor, drafts: tf.Tensor, owners: tf.Tensor, beginnings: tf.Tensor
    ) -> tf.Tensor:
        """[beginnings]. Each is the start of the draft that `owners` names, so that one pass over
        a draft serves all its beginnings."""


class _UnknownWords(NamedTuple):
    """Words that start with UNKNOWN, in the order of the texts. Each field is [words]."""

    rows: tf.Tensor
    offsets: tf.Tensor  # the bytes of its text before it
    tails: tf.Tensor  # its other letters


class MissingLetters:
    """The capitals that a vocabulary has only as small letters, and what follows those."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        pieces = tokenizer.pieces
        known = set("".join(pieces))
        self.small = sorted(c for c in known if len(c.upper()) == 1 and c.upper() not in known)
        lacking = set(self.small)
        self._holders = [index for index, piece in enumerate(pieces) if lacking & set(piece)]
        self._held = [[float(c in pieces[index]) for c in self.small] for index in self._holders]
        self._counts = collections.Counter(
            piece[start:end]
            for piece in pieces
            for start, letter in enumerate(piece)
            if letter in lacking
            for end in range(start + 2, min(start + 1 + _CONTEXT, len(piece)) + 1)
        )

    def in_use(self, token_probs: tf.Tensor) -> tf.Tensor:
        """[rows, small letters]: the log-probability of a token with that letter. It tells the
        letters of the language that the model is writing from those of its other languages."""
        return tf.math.log(tf.gather(token_probs, self._holders, axis=1) @ self._held + 1e-30)

    def priors(self, tails: tf.Tensor) -> tf.Tensor:
        """[tails, small letters]: higher where many pieces have that letter before such a tail."""
        lengths = tf.range(1, _CONTEXT + 1)
        starts = [
            tf.strings.regex_replace(tails, f"^(.{{1,{n + 1}}}).*", r"\1") for n in range(_CONTEXT)
        ]
        grams = tf.constant(self.small)[:, None] + tf.stack(starts, axis=1)[:, None]
        numbers = tf.unique(tf.concat([["", *self._counts], tf.reshape(grams, [-1])], 0)).idx
        numbers = tf.minimum(numbers[len(self._counts) + 1 :], len(self._counts) + 1)
        counts = tf.gather([0.0, *map(float, self._counts.values()), 0.0], numbers)
        logs = tf.math.log(tf.reshape(counts, tf.shape(grams)) + _UNSEEN)
        exists = lengths <= tf.strings.length(tails, unit="UTF8_CHAR")[:, None, None]
        return tf.reduce_sum(tf.where(exists, logs, 0.0), axis=2)


def restore(
    texts: tf.Tensor, sources: tf.Tensor, letters: MissingLetters, judge: Judge
) -> tf.Tensor:
    """`texts` with a letter for each UNKNOWN whose letter is certain enough. The others stay."""
    parts = cutting.at(texts, UNKNOWN)
    follows = parts.positions > 0
    rows, previous = select(parts.rows, follows), tf.roll(parts.values, 1, axis=0)
    heads = tf.strings.regex_replace(select(previous, follows), r"(?s)^.*\PL", "")
    tails = tf.strings.regex_replace(select(parts.values, follows), r"(?s)\PL.*", "")
    found = _from_source(heads, tails, tf.gather(sources, rows))
    if letters.small:
        asked = (found == UNKNOWN) & (heads == "") & (tails != "")
        words = _UnknownWords(*(select(each, asked) for each in (rows, _offsets(parts), tails)))
        # The model cannot take a batch of no rows.
        capitals = tf.cond(
            tf.reduce_any(asked),
            lambda: _capitals(texts, words, letters, judge),
            lambda: found[:0],
        )
        found = tf.tensor_scatter_nd_update(found, tf.where(asked), capitals)
    inserted = tf.tensor_scatter_nd_update(tf.zeros_like(parts.values), tf.where(follows), found)
    return parts.joined(inserted + parts.values)


def _offsets(parts: Parts) -> tf.Tensor:
    """The bytes before each UNKNOWN in its text."""
    starts = tf.cumsum(tf.strings.length(parts.values) + _WIDTH, exclusive=True)
    first = tf.range(tf.size(starts, tf.int64)) - parts.positions
    return select(starts - tf.gather(starts, first) - _WIDTH, parts.positions > 0)


def _from_source(heads: tf.Tensor, tails: tf.Tensor, sources: tf.Tensor) -> tf.Tensor:
    """The letter that the source has there, where the word is one of its names."""
    words = cutting.around(sources, r"\p{Lu}\pL+")
    head, tail = (tf.gather(each, words.rows) for each in (heads, tails))
    size, before, after = (tf.strings.length(each) for each in (words.values, head, tail))
    middle = tf.strings.substr(
        words.values, tf.minimum(before, size), tf.maximum(size - before - after, 0)
    )
    fits = words.matched & (head + middle + tail == words.values) & (before + after >= 3)
    fits &= tf.strings.regex_full_match(middle, r"\pL")
    letters = words.joined(tf.where(fits, middle, "")) + UNKNOWN
    return tf.strings.regex_replace(letters, "^(.).*", r"\1")


def _capitals(
    texts: tf.Tensor, asked: _UnknownWords, letters: MissingLetters, judge: Judge
) -> tf.Tensor:
    """The capital whose small letter makes the likeliest word, by the vocabulary and the model."""
    # A model readily repeats even a wrong word, so a word is judged only where it first comes.
    distinct, numbers = tf.unique(tf.strings.as_string(asked.rows) + " " + asked.tails)
    firsts = tf.math.unsorted_segment_min(tf.range(tf.size(numbers)), numbers, tf.size(distinct))
    words = _UnknownWords(*(tf.gather(field, firsts) for field in asked))
    rows, owners = tf.unique(words.rows)

    count = min(_SCORED, len(letters.small))
    usual = _VOCABULARY_WEIGHT * letters.priors(tf.strings.lower(words.tails, "utf-8"))
    used = tf.gather(letters.in_use(judge.first_tokens(rows)), owners)
    priors, chosen = tf.math.top_k(usual + used, count)
    small = tf.gather(letters.small, chosen)
    totals = priors + _word_log_probs(texts, words, small, judge)
    ranked, order = tf.math.top_k(tf.pad(totals, [[0, 0], [0, 1]], constant_values=-1e30), 2)
    best = tf.gather(small, tf.minimum(order[:, 0], count - 1), batch_dims=1)
    lengths = tf.cast(tf.strings.length(words.tails, unit="UTF8_CHAR"), tf.float32)
    certain = ranked[:, 0] - ranked[:, 1] >= _MARGIN + _SHORT_WORD_MARGIN / lengths
    return tf.gather(tf.where(certain, tf.strings.upper(best, "utf-8"), UNKNOWN), numbers)


def _word_log_probs(
    texts: tf.Tensor, words: _UnknownWords, small: tf.Tensor, judge: Judge
) -> tf.Tensor:
    """[words, letters]: how likely each word is in its place, with each of its `small` letters.

    The n-th draft of a group gives each of its words the n-th letter, and leaves the text's other
    unknown tokens as they are. A group is one word, or all of a text that has many.
    """
    count = small.shape[1]
    groups, owners = tf.unique(_groups(words.rows))
    first = tf.searchsorted(owners, owners)
    ends = words.offsets + _WIDTH + tf.strings.length(words.tails)
    resumed = tf.where(first == tf.range(tf.size(owners)), 0, tf.roll(ends, 1, axis=0))
    gaps = tf.strings.substr(tf.gather(texts, words.rows), resumed, words.offsets - resumed)
    spelled = small + words.tails[:, None]
    pieces = gaps[:, None] + spelled
    drafts = tf.strings.unsorted_segment_join(pieces, owners, tf.size(groups))

    sizes = tf.strings.length(pieces)
    earlier = tf.cumsum(sizes, exclusive=True)
    lengths = earlier - tf.gather(earlier, first) + sizes - tf.strings.length(spelled)
    before = tf.strings.substr(tf.gather(drafts, owners), lengths * 0, lengths)
    # A token may join the word to the space or the sign before it.
    beginnings = [tf.strings.regex_replace(before, r"\PL+$", ""), before + spelled]
    numbers = tf.stack([owners[:, None] * count + tf.range(count)] * 2)
    flat = (tf.reshape(each, [-1]) for each in (drafts, numbers, beginnings))
    log_probs = judge.log_probs(repeated(groups // _GROUPS, count), *flat)
    without, with_word = tf.unstack(tf.reshape(log_probs, [2, -1, count]))
    return with_word - without


def _groups(rows: tf.Tensor) -> tf.Tensor:
    """Each word's `row * _GROUPS + group`."""
    starts, ends = (tf.searchsorted(rows, rows, side, tf.int64) for side in ("left", "right"))
    places = tf.range(tf.size(rows, tf.int64)) - starts
    return rows * _GROUPS + places * tf.cast(ends - starts <= _GROUPS, tf.int64)
