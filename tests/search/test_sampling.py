import numpy as np
import pytest
import tensorflow as tf

from tests.search import oracle, toy
from tests.search.toy import Toy

CHANCES = np.array([0.05, 0.4, 0.1, 0.3, 0.15])


@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ({"temperature": 1.0}, CHANCES),
        ({"temperature": 0.5}, CHANCES**2),
        ({"top_k": 2}, [0, 0.4, 0, 0.3, 0]),
        ({"top_p": 0.75}, [0, 0.4, 0, 0.3, 0.15]),
        ({"top_k": 2, "banned_ids": [1]}, [0, 0, 0, 0.3, 0.15]),
    ],
)
def test_frequencies(ops, settings, weights):
    def step(ids, step, cache):
        return tf.tile(np.log(CHANCES)[None], [len(ids), 1]), cache

    settings = {**settings, "n_best": 100, "seed": 1, "ops": ops}
    settings |= {"max_decode_length": 1, "min_decode_length": 0}
    found = Toy().search(np.zeros(60), settings, step)
    shares = np.bincount(found["ids"].numpy().ravel(), minlength=5) / 6000
    np.testing.assert_allclose(shares, weights / np.sum(weights), atol=0.025)
    assert not shares[np.equal(weights, 0)].any()


def test_a_seed_fixes_a_sources_samples_whatever_its_neighbours(ops, run):
    model, settings = Toy(), {"temperature": 1.0, "n_best": 4, "seed": 3, "ops": ops}

    def samples(sources, place, **changes):
        def search(batch):
            return model.search(batch, settings | changes, sources=tf.strings.as_string(batch))

        return toy.hypotheses(run(search, sources), place)

    alone = samples([9], 0)
    toy.assert_same(samples([4, 9, 11], 1), alone)
    assert [each.ids for each in samples([9], 0, seed=4)] != [each.ids for each in alone]
    for ids, score, _ in alone:
        total = sum(oracle.token_log_probs(model.log_probs(9), ids))
        assert score == pytest.approx(oracle.gnmt_score(0.6)(ids, total), abs=1e-4)


def test_without_a_seed_each_call_differs():
    first, second = (Toy().search([9], {"top_k": 7, "n_best": 20})["scores"] for _ in range(2))
    assert not np.array_equal(first, second)
