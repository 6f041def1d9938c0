"""Graphs that ask the model how likely a given text is, and the batch that teaches it that text."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from kerasnmt.engine.answers import Answers
from kerasnmt.engine.decoding_setup import DecodingSetup
from kerasnmt.engine.frames import Frame, joined
from kerasnmt.layers.config import TransformerConfig
from kerasnmt.models.inputs import Sequences, TeacherForced, as_sequences, teacher_forced
from kerasnmt.models.predicting import TargetScores
from kerasnmt.results import statuses
from kerasnmt.search.stage import Values
from kerasnmt.text_graph import screening, unknowns
from kerasnmt.text_graph.cutting import ragged
from kerasnmt.text_graph.screening import Screened
from kerasnmt.tokenizers.base import Tokenizer

# Takes the network's inputs.
TokenScorer = Callable[[Any], TargetScores]


class Pairs(NamedTuple):
    """Each field is string [batch]. A text that is scored alone is a target."""

    source_prefixes: tf.Tensor
    sources: tf.Tensor
    targets: tf.Tensor


class PairIds(NamedTuple):
    sides: tuple[tf.RaggedTensor, ...]  # the source if there is one, and the target
    status: tf.Tensor


def ended(ids: tf.RaggedTensor, tokenizer: Tokenizer, end: Any = None) -> tf.RaggedTensor:
    lengths = ids.row_lengths()
    dense = tf.pad(ids.to_tensor(), [[0, 0], [0, 1]])
    columns = tf.range(tf.shape(dense, tf.int64)[1])
    dense = tf.where(columns == lengths[:, None], tokenizer.eos_id if end is None else end, dense)
    values = tf.gather_nd(dense, tf.where(columns <= lengths[:, None]))
    return ragged(values, lengths + 1)


def read_pairs(setup: DecodingSetup, pairs: Pairs, parts: Values) -> PairIds:
    """`parts` are those of a `Frame`."""
    frame, limit = Frame(setup.model.tokenizer, parts), setup.model.max_source_length
    if not setup.translates:
        texts = screening.screen(pairs.targets)
        alone = screening.tokenize_within(frame.tokenizer.tokenize_target, texts, limit)
        return PairIds((alone.ids,), alone.status)
    texts, status = screening.screen(pairs.sources)
    prefixes, tags = pairs.source_prefixes, setup.model.vocabulary.language_tags
    if tags.listed:
        # As in translation, a text's own tag takes the place of the one in its prefix.
        untagged = tags.take(texts).tags == ""
        prefixes = tf.where(untagged, prefixes, tags.take(prefixes).texts)
        lacking = untagged & (status == statuses.OK) & setup.needs_tags
        status = tf.where(lacking, statuses.NO_LANGUAGE, status)
    prefixed = Screened(prefixes + texts, status)
    sources = screening.tokenize_within(frame.sources, prefixed, limit)
    room = limit if setup.model.has_encoder else limit - sources.ids.row_lengths()
    targets = screening.tokenize_within(frame.targets, screening.screen(pairs.targets), room)
    worse = screening.is_refused(sources.status) | (targets.status == statuses.OK)
    return PairIds((sources.ids, targets.ids), tf.where(worse, sources.status, targets.status))


def measure(setup: DecodingSetup, pairs: Pairs, parts: Values) -> tuple[tf.Tensor, tf.Tensor]:
    """Each pair's status, and its tokens in all."""
    sides, status = read_pairs(setup, pairs, parts)
    return status, sum(side.row_lengths() for side in sides)


def token_scorer(setup: DecodingSetup) -> TokenScorer:
    """A graph that both scores and restores can wrap this in a `tf.function`, to trace it once."""

    def run(inputs: Any) -> TargetScores:
        with tf.device(setup.runtime.device if setup.runtime.on_gpu else None):
            return setup.model.network.force(inputs, setup.kernels())

    return run


def score(
    setup: DecodingSetup, pairs: Pairs, parts: Values, run: TokenScorer | None = None
) -> Answers:
    """Each target's summed log-probability, token count and status. A refused pair has -inf."""
    frame = Frame(setup.model.tokenizer, parts)
    (*sources, targets), status = read_pairs(setup, pairs, parts)
    sides = (*sources, ended(targets, frame.tokenizer, frame.end))
    totals = tf.reduce_sum(_log_probs(setup, frame, run, *sides)[0], 1)
    counted = tf.cast(targets.row_lengths(), tf.int32) + 1 - frame.target_opening_length
    return {
        "score": tf.where(screening.is_refused(status), -math.inf, totals),
        "length": counted,
        "status": status,
    }


def training_batch(
    setup: DecodingSetup, pairs: Pairs, parts: Values
) -> tuple[dict[str, tf.RaggedTensor], tf.RaggedTensor, tf.Tensor]:
    """The network's `x` and `y` for the tokens that `score` counts, and each pair's status."""
    frame = Frame(setup.model.tokenizer, parts)
    (*sources, targets), status = read_pairs(setup, pairs, parts)
    return *labelled(setup, frame, *sources, ended(targets, frame.tokenizer, frame.end)), status


def labelled(
    setup: DecodingSetup, frame: Frame, *sides: tf.RaggedTensor
) -> tuple[dict[str, tf.RaggedTensor], tf.RaggedTensor]:
    """`x` and `y` for ids in their frame, of which only the targets have an end id."""
    inputs, given = _network_inputs(setup, frame, *sides)
    source, shifted, target = teacher_forced(inputs, setup.model.network.config)
    assert target is not None
    counted = tf.range(tf.shape(target.ids, tf.int64)[1]) >= given
    labels = Sequences(tf.where(counted, target.ids, -1), target.mask)
    x = {"encoder_token_ids": source, "decoder_token_ids": shifted}
    x = x if source else {"token_ids": shifted}
    return {key: side.as_ragged() for key, side in x.items() if side}, labels.as_ragged()


def restore_unknown(
    setup: DecodingSetup, pairs: Pairs, parts: Values, run: TokenScorer | None = None
) -> tf.Tensor:
    """The targets, with a letter for each unknown token where one can be found."""
    model, sources = setup.model, pairs.source_prefixes + pairs.sources
    judge = _ModelJudge(setup, Frame(model.tokenizer, parts), run, sources)
    return unknowns.restore(pairs.targets, pairs.sources, model.vocabulary.missing_letters, judge)


class _ModelJudge(NamedTuple):
    setup: DecodingSetup
    frame: Frame
    run: TokenScorer | None
    sources: tf.Tensor  # with their prefixes; a language model's prompts

    def first_tokens(self, rows: tf.Tensor) -> tf.Tensor:
        setup, frame, sources = self.setup, self.frame, self._ids(rows)
        targets = ended(frame.targets(tf.fill(tf.shape(rows), "")), frame.tokenizer)
        if setup.translates:
            inputs, given = _network_inputs(setup, frame, sources, targets)
        else:
            inputs, given = _after_prompts(setup.model.network.config, sources, targets)
        places = given + tf.zeros([tf.size(rows), 1], tf.int64)
        logits = (self.run or token_scorer(setup))(inputs).logits
        return tf.add_n([tf.nn.softmax(tf.gather(x, places, batch_dims=1)[:, 0]) for x in logits])

    def log_probs(
        self, rows: tf.Tensor, drafts: tf.Tensor, owners: tf.Tensor, beginnings: tf.Tensor
    ) -> tf.Tensor:
        sides = [self._ids(rows)] if self.setup.translates else []
        each, given = _log_probs(
            self.setup, self.frame, self.run, *sides, self.frame.targets(drafts)
        )
        ends = self.frame.answers(beginnings).row_lengths()[:, None]
        ends += tf.gather(given + tf.zeros([tf.size(drafts), 1], tf.int64), owners)
        within = tf.range(tf.shape(each, tf.int64)[1]) < ends
        return tf.reduce_sum(tf.where(within, tf.gather(each, owners), 0.0), 1)

    def _ids(self, rows: tf.Tensor) -> tf.RaggedTensor:
        return self.frame.sources(tf.gather(self.sources, rows))


def _network_inputs(setup: DecodingSetup, frame: Frame, *sides: tf.RaggedTensor) -> tuple[Any, Any]:
    """What the network reads to predict the last side, and how many of each row's predictions
    are of a prompt or a language token, and so do not count."""
    model = setup.model
    if model.has_encoder:
        return (ended(sides[0], model.tokenizer), sides[1]), frame.target_opening_length
    return _after_prompts(model.network.config, *sides) if setup.translates else (sides[0], 0)


def _log_probs(
    setup: DecodingSetup, frame: Frame, run: TokenScorer | None, *sides: tf.RaggedTensor
) -> tuple[tf.Tensor, Any]:
    """[rows, time] for the last side, and how many of a row's first columns are 0 because the
    frame gives those tokens to the decoder."""
    inputs, given = _network_inputs(setup, frame, *sides)
    log_probs = (run or token_scorer(setup))(inputs).log_probs
    counted = tf.range(tf.shape(log_probs, tf.int64)[1]) >= given
    return tf.where(counted, log_probs, 0.0), given


def _after_prompts(
    config: TransformerConfig, prompts: tf.RaggedTensor, targets: tf.RaggedTensor
) -> tuple[Any, tf.Tensor]:
    """Both in a row, as a search reads them, and how many of the predictions are the prompt's."""
    whole, given = joined(prompts, targets), prompts.row_lengths()[:, None]
    if config.start_prompts:
        return whole, given
    both = as_sequences(whole, config.padding_value)
    shifted, target = (
        Sequences(ids, both.mask[:, 1:]) for ids in (both.ids[:, :-1], both.ids[:, 1:])
    )
    return TeacherForced(None, shifted, target), given - 1
