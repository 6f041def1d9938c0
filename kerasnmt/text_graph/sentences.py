"""Cuts texts into sentences and the gaps between them, and joins them again."""

from typing import NamedTuple

import regex
import tensorflow as tf

from kerasnmt.marks import MARK
from kerasnmt.ops.rows import row_ids
from kerasnmt.search.loop import when
from kerasnmt.text_graph import cutting
from kerasnmt.text_graph.cutting import CUT, positions_in_row, ragged, select

BLANK = r"[\pZ\p{Cc}\p{Cf}]"

_STOPS = r"[.!?\x{2026}\x{589}\x{61f}\x{6d4}\x{964}\x{965}\x{104b}\x{1362}\x{17d4}]+"
_WIDE_STOPS = "[\u3002\uff01\uff1f\uff61]+"
_CLOSERS = r"""[\p{Pe}\p{Pf}\p{Pi}"'*]*"""
_SPACE = r"[\s\p{Cc}\pZ]"
# A stop, what closes with it, and then the gap. Only wide stops and placeholders need no space.
_MAYBE_END = (
    f"({_STOPS}{_CLOSERS}{MARK}{_CLOSERS}|{_WIDE_STOPS}[\\p{{Pe}}\\p{{Pf}}]*)({_SPACE}*)"
    f"|({_STOPS}{_CLOSERS}(?: \u00bb)?)({_SPACE}+)"
)
_TITLES = (
    "Mr|Mrs|Ms|Messrs|Dr|Prof|Rev|St|Mt|Ft|Gen|Col|Lt|Maj|Adm|Sgt|Cpl|Capt|Det|Insp|Supt|Sen|Rep"
    "|Gov|Pres|Hon|Jr|Sr|Sra|Hr|Fr|Mme|Mlle|Inc|Ltd|Corp|Co|Bros|Dept|Univ|Ave|Blvd|vs|ca|cf|viz"
    "|approx|incl|excl|resp|bzw|vgl|ggf|evtl|inkl|sog|Nr|pp|Fig|Vol|Jan|Feb|Aug|Sept|Oct|Nov|Dec"
)
_WORD_BEFORE = r"(?s)(.*[^\pL\pN\pM'\x{2019}])?"
# An initial, a title, the number of a list item or a day of the month ends no sentence.
_ABBREVIATION = (
    rf"{_WORD_BEFORE}([\p{{Lu}}\p{{Ll}}]|{_TITLES})\.|\(?[\d.]*\d\.|.*\b(am|den|im|vom|zum) \d\d?\."
)
# These are words too, so they count as abbreviations only before a number.
_COUNTING = (
    rf"{_WORD_BEFORE}(?i:nos?|arts?|figs?|vols?|secs?|ch|chap|para?|eq|ref|tab|tel|ext|est|max|min"
    r"|ver|op|ed|al|abs|abb|kap|mar|apr|jun|jul|sep|rs)\."
)
# After "U.S." or "Inc.", but not after a title, these open a new sentence.
_MAY_END = rf"{_WORD_BEFORE}((\pL\.)+\pL|Inc|Ltd|Corp|Co|Jr|Sr)\."
_OPENER = r"(?s)(Th(e|is|at|ere|ey)|It|He|She|We|You|But|And|As|In|If|When|However|Please),? .*"
_NUMBER_FIRST = rf"(?s)[(#]?(\d|{MARK}|[IVXLC]{{2,}}\b|[IVX][.,;]).*"
# In "ALTER TABLE ... SET", the dots stand for words of the same sentence.
_ELIDED, _KEYWORD = r"(?s).* (\.\.\.|\x{2026})", rf"(?s)(\p{{Lu}}{{2}}|{MARK}).*"
_CONTINUATION = r"(?s)[\p{Ll},;:.!?\p{Pe}].*"
# For RE2 and for Python's `regex`. An old vocabulary can write only the narrow stops.
ENDS_WITHOUT_SPACE = (
    rf"(?s).*({_WIDE_STOPS}|[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}][!?]+)[\p{{Pe}}\p{{Pf}}]*"
)


class Sentences(NamedTuple):
    """A text is each of its sentences after that sentence's gap, and then its tail."""

    texts: tf.RaggedTensor  # string [batch, (sentences)]; none is blank
    gaps: tf.Tensor  # string [all sentences]
    tails: tf.Tensor  # string [batch]


def split_lines(texts: tf.Tensor, enabled: bool | tf.Tensor = True) -> Sentences:
    """Takes white space off both ends and, if `enabled`, cuts at line breaks and tabs."""
    edges = r"^[ \t\r\n]+|[ \t\r\n]+$"
    breaks = cutting.marked(texts, edges + r"|[ \t]*(?:\r?\n[ \t]*)+| *\t[ \t]*")
    parts = cutting.at(tf.where(enabled, breaks, cutting.marked(texts, edges)), CUT)
    is_gap = parts.matched
    kept = ~is_gap & ~tf.strings.regex_full_match(parts.values, f"{BLANK}*")
    # Each text has one more gap than sentences: the last is its tail.
    numbers = tf.cumsum(tf.cast(kept, tf.int64), exclusive=True) + parts.rows
    found = ragged(select(parts.values, kept), parts.count(kept))
    spaces = tf.strings.regex_replace(tf.where(is_gap, parts.values, ""), r"\r+([^\n]|$)", r"\1")
    gaps = tf.strings.unsorted_segment_join(spaces, numbers, found.row_splits[-1] + parts.batch)
    tails = tf.gather(gaps, found.row_limits() + tf.range(parts.batch))
    return Sentences(found, tf.gather(gaps, select(numbers, kept)), tails)


def split_sentences(lines: Sentences, chosen: tf.Tensor) -> Sentences:
    """Cuts the `chosen` lines, bool [all lines], at the ends of their sentences."""
    texts = lines.texts.values
    cut = tf.strings.regex_replace(texts, _MAYBE_END, rb"\1\3" + CUT + rb"\2\4" + CUT)
    cut = tf.where(chosen, cut, texts)
    return when(tf.reduce_any(cut != texts), lambda: _at_true_ends(lines, cut), lines)


def _at_true_ends(lines: Sentences, cut: tf.Tensor) -> Sentences:
    """`cut` is the lines with a CUT on each side of every gap that may end a sentence."""
    parts, matches = cutting.at(cut, CUT), tf.strings.regex_full_match
    before, after = (tf.roll(parts.values, shift, axis=0) for shift in (1, -1))
    breaks = (
        parts.matched
        & (~matches(before, _ABBREVIATION) | (matches(before, _MAY_END) & matches(after, _OPENER)))
        & ~(matches(before, _COUNTING) & matches(after, _NUMBER_FIRST))
        & ~(matches(before, _ELIDED) & matches(after, _KEYWORD))
        & ~matches(after, f"{_CONTINUATION}|{BLANK}*")
    )
    starts = breaks | (parts.positions == 0)
    numbers, line_of = tf.cumsum(tf.cast(starts, tf.int64)) - 1, select(parts.rows, starts)
    words = tf.where(breaks, "", parts.values)
    found = tf.strings.unsorted_segment_join(words, numbers, tf.size(line_of, tf.int64))
    # Other white space would end the line for some readers.
    inner = tf.strings.regex_replace(select(parts.values, starts), r"[^ \t\p{Zs}]", " ")
    gaps = tf.where(select(breaks, starts), inner, tf.gather(lines.gaps, line_of))
    owners, batch = row_ids(lines.texts), lines.texts.nrows()
    counts = tf.math.unsorted_segment_sum(parts.count(starts), owners, batch)
    return Sentences(ragged(found, counts), gaps, lines.tails)


def join(sentences: Sentences, translations: tf.Tensor) -> tf.Tensor:
    """Puts translations [all sentences, n] in their sentences' places: string [batch, n]."""
    owners, batch = row_ids(sentences.texts), sentences.texts.nrows()
    unspaced = tf.strings.regex_full_match(tf.roll(translations, 1, axis=0), ENDS_WITHOUT_SPACE)
    follows = (positions_in_row(sentences.texts) > 0)[:, None]
    was_unspaced = tf.strings.regex_full_match(
        tf.roll(sentences.texts.values, 1, axis=0), ENDS_WITHOUT_SPACE
    )
    gaps = sentences.gaps[:, None]
    gaps = tf.where(follows & unspaced & (gaps == " "), "", gaps)
    gaps = tf.where(follows & ~unspaced & was_unspaced[:, None] & (gaps == ""), " ", gaps)
    return (
        tf.strings.unsorted_segment_join(gaps + translations, owners, batch)
        + sentences.tails[:, None]
    )


def gap_after(source: str, translation: str, gap: str) -> str:
    """`join`'s rule: Chinese and Japanese have no space between sentences, and others need one."""
    if regex.fullmatch(ENDS_WITHOUT_SPACE, translation):
        return "" if gap == " " else gap
    return " " if not gap and regex.fullmatch(ENDS_WITHOUT_SPACE, source) else gap
