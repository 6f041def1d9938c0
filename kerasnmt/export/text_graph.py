"""Whole texts in one graph, as an export holds it: read, decode in batches, restore and join."""

import functools

import tensorflow as tf

from kerasnmt.engine import scoring
from kerasnmt.engine.answers import Answers, among_blanks, blanked
from kerasnmt.engine.decoding import Batch, decode
from kerasnmt.engine.decoding_setup import DecodingSetup
from kerasnmt.engine.reading import HAS_WORDS, SentenceTensors, read
from kerasnmt.engine.scoring import Pairs
from kerasnmt.errors import InputError
from kerasnmt.export.chunks import in_chunks
from kerasnmt.export.code_attempts import keeping_code
from kerasnmt.export.glossary import Attempts, GraphGlossary
from kerasnmt.export.joining import join_answers
from kerasnmt.marks import UNKNOWN, VISIBLE_MARK
from kerasnmt.ops.rows import repeated
from kerasnmt.results import flags, statuses
from kerasnmt.settings.declaring import arrays_of
from kerasnmt.settings.options import Options
from kerasnmt.settings.search import SearchSettings
from kerasnmt.terminology.glossary import Glossary
from kerasnmt.terminology.steering import MAX_TERMS
from kerasnmt.text_graph import amounts, placeholders
from kerasnmt.text_graph.sentences import Sentences

_BATCH_SIZE = 32
# Those that a graph can raise, worst first.
_FLAGS = (
    *(flags.CUT, flags.NUMBER, flags.CURRENCY, flags.CODE, flags.COPY),
    *(flags.UNKNOWN_TOKEN, flags.MISSING_TERM, flags.FORCED_TERM, flags.TAG),
)


class TextGraph:
    """Translating and scoring as TensorFlow functions. The options are constants of the graph."""

    def __init__(self, setup: DecodingSetup) -> None:
        if setup.options.each:
            raise InputError(f"one graph takes one {min(setup.options.each)}, not a list")
        if setup.options.mbr:
            raise InputError("mbr needs Python, so an export cannot have it")
        self.setup = setup

    @property
    def options(self) -> Options:
        return self.setup.options

    @property
    def settings(self) -> SearchSettings:
        return self.setup.settings

    @functools.cached_property
    def token_scorer(self) -> scoring.TokenScorer:
        return tf.function(scoring.token_scorer(self.setup), autograph=False)

    @functools.cached_property
    def glossary(self) -> GraphGlossary | None:
        given = self.options.glossary
        if given is None:
            return None
        return GraphGlossary(Glossary.of(given, *self.setup.languages), self.setup.languages.target)

    def translate(
        self, texts: tf.Tensor, prefixes: tf.Tensor | None = None, wanted: tf.Tensor | None = None
    ) -> Answers:
        """Each text's hypotheses, or each prompt's continuations, and `status` [batch].

        A prefix applies to its text's first sentence. With `wanted`, only so many slots are filled.
        """
        setup, shape = self.setup, tf.shape(texts)
        status, layout, rows = read(
            setup.model,
            setup.translates,
            texts,
            tf.fill(shape, setup.source_prefix),
            tf.fill(shape, self.options.target_prefix) if prefixes is None else prefixes,
            tf.nest.map_structure(tf.constant, setup.reading_values),
        )
        usable = tf.where(status == statuses.OK)[:, 0]
        numbers = tf.gather(layout.texts.with_values(tf.range(tf.size(rows.texts))), usable)
        rows = SentenceTensors(*(tf.gather(field, numbers.values) for field in rows))

        def answer(chunk: tf.Tensor) -> Answers:
            own = SentenceTensors(*(tf.gather(field, chunk) for field in rows))
            return self._with_code(own, setup.n_best if wanted is None else wanted)

        answers = in_chunks(answer, rows.lengths, _BATCH_SIZE, self.settings.beams)
        gaps, tails = tf.gather(layout.gaps, numbers.values), tf.gather(layout.tails, usable)
        joined = join_answers(Sentences(numbers.with_values(rows.sources), gaps, tails), answers)
        names = tf.strings.reduce_join(tf.where(joined["flags"], [f"{f} " for f in _FLAGS], ""), 2)
        return among_blanks(joined | {"flags": tf.strings.strip(names)}, usable, status)

    def score(self, sources: tf.Tensor | None, targets: tf.Tensor) -> Answers:
        """Scoring makes logits for every token at once, so long texts go a few at a time."""
        prefixes = tf.fill(tf.shape(targets), self.setup.source_prefix)
        pairs = Pairs(prefixes, targets if sources is None else sources, targets)

        def answer(chunk: tf.Tensor) -> Answers:
            own = Pairs(*(tf.gather(side, chunk) for side in pairs))
            return scoring.score(self.setup, own, self.setup.frame.tensors(), self.token_scorer)

        _, lengths = scoring.measure(self.setup, pairs, self.setup.frame.tensors())
        return in_chunks(answer, lengths, _BATCH_SIZE)

    def score_texts(self, texts: tf.Tensor) -> Answers:
        return self.score(None, texts)

    def _with_code(self, rows: SentenceTensors, wanted: int | tf.Tensor) -> Answers:
        if not (self.setup.translates and self.options.placeholders):
            return self._with_terms(rows, wanted)
        found, lost = keeping_code(self.setup, rows, lambda both: self._with_terms(both, wanted))
        is_raised = tf.constant([self.options.checks and each == flags.CODE for each in _FLAGS])
        return found | {"flags": found["flags"] | (lost[:, :, None] & is_raised)}

    def _with_terms(self, rows: SentenceTensors, wanted: int | tf.Tensor) -> Answers:
        if not self.glossary:
            return self._translate(rows, wanted)
        tried = self.glossary.attempts(rows.texts)
        rows = SentenceTensors(*(tf.gather(field, tried.owners) for field in rows))
        found = self._translate(rows._replace(texts=tried.sources), wanted, tried)
        best = tried.best(found["missing_terms"][:, 0])
        return {key: tf.gather(value, best) for key, value in found.items()}

    def _translate(
        self, rows: SentenceTensors, wanted: int | tf.Tensor, tried: Attempts | None = None
    ) -> Answers:
        shape, texts, n_best = tf.shape(rows.texts), rows.texts, self.setup.n_best
        required = tf.zeros([shape[0], 0], tf.string)
        forced = tf.zeros(shape, tf.bool)
        if tried:
            forced = tried.forced
            required = tf.where(forced[:, None], tried.terms.to_tensor("")[:, :MAX_TERMS], "")
        batch = Batch(
            *(rows.sources, texts, rows.runs.to_tensor("")),
            *(rows.source_prefixes, rows.target_prefixes, rows.capitals, required),
            seeds=tf.fill(shape, tf.constant(arrays_of(self.settings)["seed"])),
            wanted=tf.fill(shape, wanted),
        )
        found = decode(self.setup, batch, self.setup.tensors())
        filled = (tf.range(n_best) < wanted)[None]
        keys = ("text", "score", "finished", "length", *self.options.details)
        answers = {key: blanked(key, found[key][:, :n_best], filled) for key in keys}
        repeat = functools.partial(repeated, times=n_best)
        sources = repeat(rows.sources)
        texts = self._restored(Pairs(repeat(rows.source_prefixes), sources, _flat(answers["text"])))
        missing = tf.zeros_like(texts)
        if self.glossary and tried:
            terms = tf.gather(tried.terms, repeat(tf.range(shape[0])))
            missing = self.glossary.missing(texts, terms)
            answers["missing_terms"] = tf.reshape(missing, [-1, n_best])
        raised = self._flags(sources, texts, missing, repeat(forced), answers)
        texts = tf.strings.regex_replace(texts, UNKNOWN, VISIBLE_MARK)
        return answers | {"text": tf.reshape(texts, [-1, n_best]), "flags": raised}

    def _restored(self, pairs: Pairs) -> tf.Tensor:
        if not self.options.restore_unknown:
            return pairs.targets
        marked = tf.where(_has(pairs.targets, UNKNOWN))

        def restore() -> tf.Tensor:
            own = Pairs(*(tf.gather_nd(side, marked) for side in pairs))
            frame = self.setup.frame.tensors()
            restored = scoring.restore_unknown(self.setup, own, frame, self.token_scorer)
            return tf.tensor_scatter_nd_update(pairs.targets, marked, restored)

        return tf.cond(tf.size(marked) > 0, restore, lambda: pairs.targets)

    def _flags(
        self,
        sources: tf.Tensor,
        texts: tf.Tensor,
        missing: tf.Tensor,
        forced: tf.Tensor,
        answers: Answers,
    ) -> tf.Tensor:
        """bool [sentences, n_best, flags], in the order of `_FLAGS`."""
        checks = self.options.checks and self.setup.translates
        masked = placeholders.mask(sources)
        wordy = _has(masked.texts, r"\p{Ll}{2} \p{Ll}{2}") | _has(sources, placeholders.BRANCHES)
        copied = wordy & (texts == sources) & tf.strings.regex_full_match(texts, HAS_WORDS)
        aligns = self.options.align_tags and self.options.placeholders and self.setup.translates
        raised = {
            flags.CUT: ~_flat(answers["finished"]),
            flags.NUMBER: checks & amounts.loses_a_long_number(sources, texts),
            flags.CURRENCY: checks & amounts.loses_a_currency(sources, texts),
            flags.CODE: tf.zeros_like(copied),  # `_with_code` raises it.
            flags.COPY: checks & copied,
            flags.UNKNOWN_TOKEN: _has(texts, UNKNOWN),
            flags.MISSING_TERM: missing != "",
            flags.FORCED_TERM: forced,
            flags.TAG: aligns & placeholders.has_tag_among_words(masked),
        }
        columns = tf.stack([raised[name] for name in _FLAGS], axis=1)
        return tf.reshape(columns, [-1, answers["score"].shape[1], len(_FLAGS)])


def _flat(values: tf.Tensor) -> tf.Tensor:
    return tf.reshape(values, [-1])


def _has(texts: tf.Tensor, pattern: str) -> tf.Tensor:
    return tf.strings.regex_full_match(texts, f"(?s).*(?:{pattern}).*")
