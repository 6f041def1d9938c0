"""The second graph: from sentences to hypotheses. No row's answer depends on another row."""

import math
from typing import NamedTuple

import tensorflow as tf

from kerasnmt.engine import requiring
from kerasnmt.engine.answers import Answers, blanked
from kerasnmt.engine.decoding_setup import DecodingSetup
from kerasnmt.engine.frames import Frame
from kerasnmt.engine.reading import HAS_WORDS, with_unspellable
from kerasnmt.engine.scoring import ended
from kerasnmt.ops.rows import repeated, row_ids
from kerasnmt.search.constraints import Phrases
from kerasnmt.search.guidance import GAINS, Guides
from kerasnmt.search.loop import when
from kerasnmt.search.stage import SearchResult, Values
from kerasnmt.shortlists import table as shortlists
from kerasnmt.text_graph import amounts, cutting, normalizing, placeholders, wrapping
from kerasnmt.text_graph.placeholders import Masked
from kerasnmt.text_graph.stand_ins import Carried


class Batch(NamedTuple):
    """Each field has a row for each sentence. See `reading.SentenceTensors` for the first six."""

    sources: tf.Tensor
    texts: tf.Tensor
    runs: tf.Tensor  # string [batch, most runs], padded with ""
    source_prefixes: tf.Tensor
    target_prefixes: tf.Tensor
    capitals: tf.Tensor
    required: tf.Tensor  # string [batch, most phrases], padded with ""
    seeds: tf.Tensor  # string; "" for none
    wanted: tf.Tensor  # int32: how many of its hypotheses must be the best ones
    # With `setup.guided`: each field of `interface.Guide`, as [batch, guides, ...].
    guides: tuple[tf.Tensor, ...] = ()


def decode(setup: DecodingSetup, batch: Batch, values: Values) -> Answers:
    """A text has UNKNOWN wherever the model wrote its unknown token."""
    with tf.device(setup.runtime.device if setup.runtime.on_gpu else None):
        return (_translate if setup.translates else _continue)(setup, batch, values)


def continued(frame: Frame, prompts: tf.RaggedTensor, ids: tf.Tensor) -> tf.Tensor:
    """The text of `ids` [batch, slots, time]: after its prompt's, or in a frame alone."""
    tokenizer, slots = frame.tokenizer, ids.shape[1]
    if not frame.is_prompt:
        given = prompts.to_tensor(tokenizer.padding_id)
        ids = tf.concat([tf.tile(given[:, None], [1, slots, 1]), ids], axis=2)
    texts = tf.reshape(tokenizer.detokenize_marking(_as_rows(ids)), [-1, slots])
    return tf.strings.strip(texts) if frame.is_prompt else texts


def _continue(setup: DecodingSetup, batch: Batch, values: Values) -> Answers:
    frame = Frame(setup.model.tokenizer, values)
    prompts = frame.sources(batch.source_prefixes + batch.texts)
    forced = frame.tokenizer.tokenize_following(batch.target_prefixes)
    found = _search(setup, batch, values, batch.texts, prompts, forced)
    ids = tf.ensure_shape(found["ids"], [None, setup.settings.n_best, None])
    texts = tf.where(found["lengths"] > 0, continued(frame, prompts, ids), "")
    return {"text": texts, "ids": ids, **_describe(setup, found)}


def _translate(setup: DecodingSetup, batch: Batch, values: Values) -> Answers:
    model, vocabulary = setup.model, setup.model.vocabulary
    masked = with_unspellable(model, Masked(batch.texts, cutting.unpadded(batch.runs)), values)
    opening, (texts, runs), closing = placeholders.peel(masked)
    required = requiring.spellable(model, batch.required, batch.capitals, values)
    # Without words, only a prefix or a term leaves the model anything to do.
    idle = ~tf.strings.regex_full_match(texts, HAS_WORDS) & (batch.target_prefixes == "")
    idle &= (values["carry"] | (runs.row_lengths() > 0)) & (required.row_lengths() == 0)
    cased = normalizing.as_learned(texts, batch.capitals, vocabulary.alphabet)
    texts = tf.where(values["normalize"], cased, texts)
    owners = row_ids(required)
    terms = tf.strings.unsorted_segment_join(required.values, owners, tf.size(texts), " ")
    frame = Frame(model.tokenizer, values)
    carried = vocabulary.stand_ins.carry(
        Masked(tf.where(idle, "", texts), _without_rows(runs, idle)),
        model.tokenizer.tokenize_words(terms + " " + batch.target_prefixes),
        frame.unspaced_after,
    )
    sources = frame.sources(batch.source_prefixes + carried.texts)
    forced = frame.answers(batch.target_prefixes)
    phrases = requiring.phrases(model, carried, required)
    limits = _limits(setup, values, carried.texts, sources, forced, phrases)
    limits = tf.where(idle, 1, limits)
    guides = _guides(setup, batch, values, sources, carried) if batch.guides else None
    found = _search(setup, batch, values, carried.texts, sources, forced, phrases, limits, guides)
    spelled = _unwrapped(_spell(setup, found, carried, batch), batch, frame, values)
    spelled = opening[:, None] + spelled + closing[:, None]
    answers = {
        "text": _mended(spelled, batch.sources, values),
        **_describe(setup, found),
        **(_describe_source(setup, found, sources, batch, frame) if model.has_encoder else {}),
        "stand_ins": tf.reduce_any(found["ids"][..., None] == carried.ids[:, None, None], axis=3),
    }
    return _passed_through(answers, batch, masked, idle)


def _guides(
    setup: DecodingSetup, batch: Batch, values: Values, sources: tf.RaggedTensor, carried: Carried
) -> Guides:
    tokens, ceilings, weights, unknown_ids = batch.guides
    ids = tf.cast(ended(sources, setup.model.tokenizer).to_tensor(), tf.int64)
    unknown = tf.reduce_any(ids[:, None, :, None] == unknown_ids[:, :, None], axis=3)
    muting = tf.cast(unknown, tf.float32) * values["muting"]
    wildcards = tf.cast(carried.ids, tf.int64)
    return Guides(tokens, ceilings, weights, muting, wildcards, values["boosts"])


def _limits(
    setup: DecodingSetup,
    values: Values,
    texts: tf.Tensor,
    sources: tf.RaggedTensor,
    forced: tf.RaggedTensor,
    phrases: Phrases,
) -> tf.Tensor:
    """A model that loops would otherwise hold its batch until the overall limit."""
    if setup.model.has_encoder:
        room = 3 * sources.row_lengths()
    else:
        # Its vocabulary may spell the target language nearly byte by byte.
        room = 6 * setup.model.tokenizer.tokenize(texts).row_lengths()
    room += 16 + forced.row_lengths() + tf.math.count_nonzero(phrases.tokens >= 0, axis=[1, 2])
    limits = tf.cast(room, tf.int32) + values["min_decode_length"]
    return tf.where(values["limit_by_source"], limits, values["max_decode_length"])


def _search(
    setup: DecodingSetup,
    batch: Batch,
    values: Values,
    texts: tf.Tensor,
    sources: tf.RaggedTensor,
    prefixes: tf.RaggedTensor,
    phrases: Phrases | None = None,
    limits: tf.Tensor | None = None,
    guides: Guides | None = None,
) -> SearchResult:
    model, ends = setup.model, setup.settings.ends
    forced = tf.cast(prefixes.to_tensor(-1), tf.int64)
    inputs = {"prefixes": forced, "sources": texts, "wanted": batch.wanted, "explain": True}
    if setup.hooks:
        inputs["hooks"] = setup.hooks.given_by(values["hooks_gain"], values["hooks_handle"])
    if (openings := Frame(model.tokenizer, values).target_openings(tf.size(texts))) is not None:
        inputs["openings"] = openings
    if phrases is not None:
        size, count, longest = tf.unstack(tf.shape(phrases.tokens), 3)
        forced = tf.concat([forced, tf.reshape(phrases.tokens, [size, count * longest])], axis=1)
        inputs |= {"phrases": phrases, "max_lengths": limits}
    if guides is not None:
        size, count, longest = tf.unstack(tf.shape(guides.tokens), 3)
        forced = tf.concat([forced, tf.reshape(guides.tokens, [size, count * longest])], axis=1)
        inputs["guides"] = guides
    if setup.shortlist:
        more = tf.concat([forced, tf.tile(tf.constant([ends], tf.int64), [tf.size(texts), 1])], 1)
        size, shared = model.network.config.vocab_size, model.tokenizer.shares_ids
        inputs["output_ids"] = shortlists.output_ids(values, sources, more, size, shared)
    return model.network.search(
        ended(sources, model.tokenizer) if model.has_encoder else sources,
        settings=setup.settings,
        kernels=setup.kernels(),
        attention=model.has_encoder,
        runtime=setup.runtime,
        values={**values, "seed": batch.seeds},
        **inputs,
    )


def _spell(setup: DecodingSetup, found: SearchResult, carried: Carried, batch: Batch) -> tf.Tensor:
    slots, ids = setup.settings.n_best, _as_rows(found["ids"])
    rows = tf.range(tf.shape(ids)[0]) // slots
    carried = Carried(*(tf.gather(field, rows) for field in carried))
    texts = setup.model.vocabulary.stand_ins.spell(ids, carried, tf.gather(batch.capitals, rows))
    # Byte-level tokens spell the space before a first word, and the line break after the last.
    exact = setup.model.has_encoder and setup.model.tokenizer.in_graph
    return tf.reshape(texts if exact else tf.strings.strip(texts), [-1, slots])


def _unwrapped(texts: tf.Tensor, batch: Batch, frame: Frame, values: Values) -> tf.Tensor:
    bare = wrapping.without_loose_hyphen(texts, batch.sources)
    if frame.is_prompt:
        bare = wrapping.without_quotation_marks(bare, batch.sources)
    return tf.where((values["retry"] & (batch.target_prefixes == ""))[:, None], bare, texts)


def _mended(texts: tf.Tensor, sources: tf.Tensor, values: Values) -> tf.Tensor:
    slots = texts.shape[1]
    mended = amounts.mend_digits(repeated(sources, slots), tf.reshape(texts, [-1]))
    return tf.where(values["retry"], tf.reshape(mended, [-1, slots]), texts)


def _describe(setup: DecodingSetup, found: SearchResult) -> Answers:
    return {
        "score": found["scores"],
        "finished": found["finished"],
        "length": found["lengths"],
        "tokens": _pieces(setup.model.vocabulary.printed_pieces, found["ids"], found["lengths"]),
        "token_log_probs": found["token_log_probs"],
        "scorer_log_probs": found["scorer_log_probs"],
        **({GAINS: found[GAINS]} if GAINS in found else {}),
    }


def _describe_source(
    setup: DecodingSetup, found: SearchResult, sources: tf.RaggedTensor, batch: Batch, frame: Frame
) -> Answers:
    """`alignment` is the source token that each token attends to most, or -1 for the end.

    It never points at the source's end or prefix, where attention rests when it has no object.
    """
    tokenizer, slots = setup.model.tokenizer, setup.settings.n_best
    first = tokenizer.tokenize(tf.strings.strip(batch.source_prefixes)).row_lengths()
    first += frame.opening_length
    columns = tf.range(tf.shape(found["attention"], tf.int64)[3])
    own = (columns >= first[:, None]) & (columns < sources.row_lengths()[:, None])
    weights = tf.where(own[:, None, None], found["attention"], -1.0)
    best = tf.argmax(tf.pad(weights, [[0, 0]] * 3 + [[0, 1]]), 3, tf.int32)
    spoken = found["lengths"] - tf.cast(found["finished"], tf.int32)
    whole, printed = ended(sources, tokenizer), setup.model.vocabulary.printed_source_pieces
    pieces = _pieces(printed, whole.to_tensor(), whole.row_lengths())
    return {
        "source_tokens": tf.tile(pieces[:, None], [1, slots, 1]),
        "prefix_length": tf.tile(first[:, None], [1, slots]),
        "attention": found["attention"],
        "alignment": tf.where(tf.sequence_mask(spoken, tf.shape(best)[2]), best, -1),
    }


def _pieces(printed: tf.Tensor, ids: tf.Tensor, lengths: tf.Tensor) -> tf.Tensor:
    # An output layer may be wider than its vocabulary.
    pieces = tf.gather(printed, tf.minimum(ids, len(printed) - 1))
    return tf.where(tf.sequence_mask(lengths, tf.shape(ids)[-1]), pieces, "")


def _unchanged(batch: Batch, masked: Masked) -> tf.Tensor:
    """Each source as it was written, unless a glossary's terms have been written into it."""
    shown = placeholders.fill(masked.texts, masked.runs.values)
    before, after = (tf.strings.regex_replace(x, r"\PL", "") for x in (batch.sources, shown))
    return tf.where(before == after, batch.sources, shown)


def _passed_through(answers: Answers, batch: Batch, masked: Masked, idle: tf.Tensor) -> Answers:
    """An idle sentence has one certain translation: itself, of no tokens."""
    filled = ~idle[:, None] & (answers["score"] > -math.inf)

    def with_blanks() -> Answers:
        kept = {key: blanked(key, value, filled) for key, value in answers.items()}
        certain = idle[:, None] & (tf.range(kept["score"].shape[1]) == 0)
        return kept | {
            "text": tf.where(certain, _unchanged(batch, masked)[:, None], kept["text"]),
            "score": tf.where(certain, 0.0, kept["score"]),
            "finished": certain | kept["finished"],
        }

    return when(~tf.reduce_all(filled), with_blanks, answers)


def _as_rows(ids: tf.Tensor) -> tf.Tensor:
    shape = tf.shape(ids)
    return tf.reshape(ids, [shape[0] * shape[1], shape[2]])


def _without_rows(runs: tf.RaggedTensor, emptied: tf.Tensor) -> tf.RaggedTensor:
    return cutting.unpadded(tf.where(emptied[:, None], "", runs.to_tensor("")))
