"""The first graph: from texts to the sentences that are decoded. It refuses what cannot be."""

from typing import NamedTuple

import tensorflow as tf

from kerasnmt.engine.text_model import TextModel
from kerasnmt.marks import MARK
from kerasnmt.ops.rows import row_ids
from kerasnmt.results import statuses
from kerasnmt.search.loop import when
from kerasnmt.search.stage import Values
from kerasnmt.text_graph import normalizing, placeholders, screening
from kerasnmt.text_graph import sentences as splitting
from kerasnmt.text_graph.cutting import positions_in_row, ragged, select
from kerasnmt.text_graph.placeholders import Masked
from kerasnmt.text_graph.sentences import Sentences

HAS_WORDS = r"(?s).*\pL.*"


class SentenceTensors(NamedTuple):
    """Each field has a row for each sentence."""

    sources: tf.Tensor  # string, as written
    texts: tf.Tensor  # string: normalised, with a MARK for each run of placeholders
    runs: tf.RaggedTensor  # string
    source_prefixes: tf.Tensor  # string, with its text's language tag
    target_prefixes: tf.Tensor  # string; only a text's first sentence has one
    capitals: tf.Tensor  # bool: it is written in capitals
    lengths: tf.Tensor  # int64, in tokens


class Reading(NamedTuple):
    status: tf.Tensor  # string [batch]
    layout: Sentences
    rows: SentenceTensors


def read(
    model: TextModel,
    translates: bool,
    texts: tf.Tensor,
    source_prefixes: tf.Tensor,
    target_prefixes: tf.Tensor,
    values: Values,
) -> Reading:
    texts, status = screening.screen(texts)

    def with_target_prefixes() -> tf.Tensor:
        target = screening.screen(target_prefixes)
        limit = values["max_source_length"]
        forced = screening.tokenize_within(model.tokenizer.tokenize_target, target, limit)
        return screening.worse(status, forced.status)

    status = when(tf.reduce_any(target_prefixes != ""), with_target_prefixes, status)
    prefixes, prefix_status = screening.screen(source_prefixes)
    status = screening.worse(status, prefix_status)
    target_prefixes = tf.where(screening.is_refused(status), "", target_prefixes)
    read_them = _read_sources if translates else _read_prompts
    layout, rows, problems = read_them(model, texts, prefixes, target_prefixes, values)
    too_long = _any_sentence(layout, rows.lengths >= values["max_source_length"])
    problems = tf.where(too_long, statuses.TOO_LONG, problems)
    return Reading(screening.worse(status, problems), layout, rows)


def with_unspellable(model: TextModel, masked: Masked, values: Values) -> Masked:
    alphabet = model.vocabulary.alphabet

    def is_carried(found: tf.Tensor) -> tf.Tensor:
        return values["carry"] & ~tf.strings.regex_full_match(found, alphabet.spelled_in_bytes)

    return placeholders.mask_more(masked, alphabet.unspellable, is_carried)


def _read_sources(
    model: TextModel, texts: tf.Tensor, prefixes: tf.Tensor, forced: tf.Tensor, values: Values
) -> tuple[Sentences, SentenceTensors, tf.Tensor]:
    own, given = map(model.vocabulary.language_tags.take, (texts, prefixes))
    prefixes = tf.where(own.tags == "", prefixes, given.texts + own.tags)
    pattern = values.get("placeholder_pattern", placeholders.pattern_with([]))
    masked = placeholders.mask(own.texts, pattern, values["placeholders"])
    layout = _split(model, masked.texts, values)
    owners, written = row_ids(layout.texts), layout.texts.values
    runs = ragged(masked.runs.values, placeholders.count_marks(written))
    alphabet = model.vocabulary.alphabet
    normal = tf.where(values["normalize"], normalizing.normalize(written, alphabet), written)
    shown, all_runs = with_unspellable(model, Masked(normal, runs), values)
    prefixes = tf.gather(prefixes, owners)
    bare = model.tokenizer.tokenize(prefixes + tf.strings.regex_replace(shown, MARK, " "))
    rows = SentenceTensors(
        placeholders.fill(written, runs.values),
        normal,
        runs,
        prefixes,
        tf.where(positions_in_row(layout.texts) == 0, tf.gather(forced, owners), ""),
        values["normalize"] & normalizing.in_capitals(shown, alphabet),
        # A stand-in takes at most four tokens: a space and a character in bytes.
        bare.row_lengths() + 4 * all_runs.row_lengths(),
    )
    crowded = all_runs.row_lengths() > model.vocabulary.stand_ins.most_runs
    crowded &= tf.strings.regex_full_match(shown, HAS_WORDS)
    problems = tf.where(_any_sentence(layout, crowded), statuses.CROWDED, statuses.OK)
    untagged = values["needs_tags"] & (own.tags + given.tags == "") & (texts != "")
    problems = tf.where(untagged, statuses.NO_LANGUAGE, problems)
    return layout, rows, tf.where(own.unknown | given.unknown, statuses.UNKNOWN_LANGUAGE, problems)


def _read_prompts(
    model: TextModel, texts: tf.Tensor, prefixes: tf.Tensor, forced: tf.Tensor, values: Values
) -> tuple[Sentences, SentenceTensors, tf.Tensor]:
    """A prompt is one sentence, as it stands."""
    filled = tf.cast(texts != "", tf.int64)
    texts, prefixes, forced = (select(x, filled > 0) for x in (texts, prefixes, forced))
    prompts = ragged(texts, filled)
    layout = Sentences(prompts, tf.zeros_like(texts), tf.zeros_like(filled, tf.string))
    lengths = model.tokenizer.tokenize(prefixes + texts).row_lengths()
    runs = ragged(texts[:0], tf.zeros_like(lengths))
    rows = SentenceTensors(
        texts, texts, runs, prefixes, forced, tf.zeros_like(texts, tf.bool), lengths
    )
    return layout, rows, tf.fill(tf.shape(filled), statuses.OK)


def _split(model: TextModel, texts: tf.Tensor, values: Values) -> Sentences:
    lines = splitting.split_lines(texts, values["split_lines"])
    long = model.tokenizer.tokenize(lines.texts.values).row_lengths() > values["split_length"]
    return splitting.split_sentences(lines, long & values["split_lines"])


def _any_sentence(layout: Sentences, flags: tf.Tensor) -> tf.Tensor:
    owners, batch = row_ids(layout.texts), layout.texts.nrows()
    return tf.math.unsorted_segment_sum(tf.cast(flags, tf.int32), owners, batch) > 0
