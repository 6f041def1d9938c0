"""The phrases that a sentence's search has to write: its stand-ins and its terms."""

import tensorflow as tf

from kerasnmt.engine.text_model import TextModel
from kerasnmt.search.constraints import Phrases
from kerasnmt.search.loop import when
from kerasnmt.search.stage import Values
from kerasnmt.text_graph import cutting
from kerasnmt.text_graph.stand_ins import Carried


def spellable(
    model: TextModel, terms: tf.Tensor, capitals: tf.Tensor, values: Values
) -> tf.RaggedTensor:
    """Those of `terms` [batch, n] that the vocabulary can spell. "" pads.

    Any other can only be carried over from the source.
    """
    alphabet = model.vocabulary.alphabet

    def choose() -> tf.RaggedTensor:
        cased = tf.where(capitals[:, None], tf.strings.lower(terms, "utf-8"), terms)
        parts = cutting.around(tf.reshape(cased, [-1]), alphabet.unspellable)
        in_bytes = tf.strings.regex_full_match(parts.values, alphabet.spelled_in_bytes)
        lacking = tf.reshape(parts.count(parts.matched & ~in_bytes) > 0, tf.shape(cased))
        return cutting.unpadded(tf.where(values["carry"] & lacking, "", cased))

    none = cutting.ragged(tf.zeros([0], tf.string), tf.zeros_like(capitals, tf.int64))
    return when(tf.size(terms) > 0, choose, none)


def phrases(model: TextModel, carried: Carried, terms: tf.RaggedTensor) -> Phrases:
    """The stand-ins, and then the terms."""
    return when(
        tf.size(carried.ids) + tf.size(terms.values) > 0,
        lambda: carried.phrases().followed_by(_of_terms(model, terms)),
        Phrases.of(tf.zeros([tf.size(carried.texts), 0, 1], tf.int64)),
    )


def _of_terms(model: TextModel, terms: tf.RaggedTensor) -> Phrases:
    """A term that is listed again has to come again."""
    ids = terms.with_values(model.tokenizer.tokenize_words(terms.values))
    texts = terms.to_tensor("")
    numbers = tf.range(tf.shape(texts)[1])
    twins = (texts[:, :, None] == texts[:, None]) & (numbers < numbers[:, None])
    after = tf.maximum(tf.reduce_max(tf.where(twins, numbers, -1), axis=2), -1)
    return Phrases.of(ids)._replace(after=after)
