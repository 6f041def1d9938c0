"""A model whose logits depend on the whole prefix, as a step function and as plain NumPy."""

import math

import numpy as np
import tensorflow as tf

import kerasnmt
from tests.search import oracle

EOS = 2
STATES = 211


class Toy:
    """Hashes the prefix into a row of a random table. The hash travels in the cache."""

    def __init__(self, vocab=7, seed=0, holes=0.0):
        chance = np.random.default_rng(seed)
        self.table = chance.normal(0, 1.5, (STATES, vocab)).astype("float32")
        self.table[chance.random(self.table.shape) < holes] = -math.inf
        self.attention = chance.dirichlet(np.full(5, 0.5), STATES).astype("float32")

    def step(self, ids, step, cache):
        state = (cache * 31 + ids[:, -1] + 1) % STATES
        return tf.gather(self.table, state), state

    def attending_step(self, ids, step, cache):
        logits, state = self.step(ids, step, cache)
        return logits, state, {"attention": tf.gather(self.attention, state)}

    def state(self, source, ids):
        for token in (0, *ids):
            source = (source * 31 + token + 1) % STATES
        return source

    def log_probs(self, source, min_length=1):
        def unmasked(ids):
            return oracle.log_softmax(self.table[self.state(source, ids)])

        return oracle.banning(unmasked, lambda ids: ids[-1] == EOS and len(ids) <= min_length)

    def search(self, sources, /, settings, step=None, **arguments):
        layer = kerasnmt.SequenceBeamSearch(**{"max_decode_length": 6, **settings})
        sources = tf.cast(sources, tf.int32)
        return layer(
            tf.zeros_like(sources), sources, symbols_to_logits_fn=step or self.step, **arguments
        )


def expected(next_log_probs, settings, **changes):
    """The oracle's hypotheses under the layer's settings."""
    arguments = {
        "beam": settings.get("beam_size", 4),
        "n_best": settings.get("n_best", 1),
        "limit": settings.get("max_decode_length", 6),
        "eos": EOS,
        "score": oracle.gnmt_score(settings.get("alpha", 0.6)),
    }
    return oracle.beam_search(next_log_probs, **{**arguments, **changes})


def hypotheses(found, sentence):
    """The filled slots of a result. It also checks the padding and the empty slots."""
    fields = (np.asarray(found[key])[sentence] for key in ("ids", "lengths", "scores", "finished"))
    filled = []
    for slot, (ids, length, score, finished) in enumerate(zip(*fields, strict=True)):
        assert not ids[length:].any()
        if length:
            assert slot == len(filled)
            filled.append(oracle.Found(tuple(ids[:length].tolist()), score, finished))
        else:
            assert (score, finished) == (-math.inf, False)
    return filled


def assert_same(actual, wanted):
    assert [(h.ids, h.finished) for h in actual] == [(h.ids, h.finished) for h in wanted]
    np.testing.assert_allclose([h.score for h in actual], [h.score for h in wanted], atol=1e-4)
