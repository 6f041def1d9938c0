"""The sifted output layer, against the softmax of the whole one."""

import numpy as np
import pytest
import tensorflow as tf

from kerasnmt.ops import library
from kerasnmt.ops.compiled_kernels import CompiledKernels
from kerasnmt.ops.kernels import DenseWeights
from kerasnmt.ops.rounded import Int8Weights

chance = np.random.default_rng(0)


def normal(*shape):
    return chance.normal(size=shape).astype("float32")


class Layer:
    def __init__(self, table, bias=None):
        self.rounded, self.bias = Int8Weights.of(table, transposed=True), bias

    def whole(self, x):
        weights = DenseWeights(self.rounded.codes, self.bias, True, rounded=self.rounded)
        logits = CompiledKernels("int8").dense(x[:, None], weights).numpy()[:, 0].astype(float)
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)

    def sifted(self, x, ranked=1, wanted=(), sentences=None):
        sentences = np.zeros((len(x), 1), "int32") if sentences is None else sentences
        bias = tf.zeros([0]) if self.bias is None else self.bias
        wanted = [tf.constant(each, tf.int64) for each in wanted]
        sift = library.load().kerasnmt_sift
        return sift(x[:, None], *self.rounded, bias, sentences, ranked, wanted).numpy()


def like_a_trained_layer(rows, inputs, outputs):
    """A few inputs are huge and have small weights, and all weights share a mean."""
    spreads = np.where(np.arange(inputs) % 50 == 7, 0.05, 1).astype("float32")
    table = (
        (normal(outputs, inputs) + normal(inputs))
        * spreads
        * chance.uniform(0.7, 1.3, (outputs, 1))
    )
    x = normal(rows, inputs) / spreads * 5 / inputs**0.5
    return Layer(table.astype("float32"), normal(outputs)), x.astype("float32")


@pytest.mark.parametrize(
    ("rows", "inputs", "outputs"), [(1, 70, 9001), (7, 515, 5003), (34, 64, 16384)]
)
def test_the_best_and_the_likely_tokens_have_their_log_probabilities(rows, inputs, outputs):
    layer, x = like_a_trained_layer(rows, inputs, outputs)
    whole, found = layer.whole(x), layer.sifted(x, ranked=9)
    kept = found > -np.inf
    np.testing.assert_allclose(found[kept], whole[kept], atol=1e-3)
    assert kept[whole > -8].all()
    assert np.take_along_axis(kept, np.argsort(-whole)[:, :9], 1).all()
    assert kept.mean() < 0.15
    np.testing.assert_array_equal(layer.sifted(x[-1:], ranked=9), found[-1:])


def test_a_flat_tail_does_not_bias_the_scores():
    """Label smoothing leaves a tenth of the probability to tokens just under the threshold."""
    bias = np.zeros(20_000, "float32")
    bias[0] = np.log(9 * len(bias)) + 2
    table = normal(len(bias), 128)
    table[0] = 0
    layer, x = Layer(table, bias), normal(400, 128) * 2 / 128**0.5
    whole = layer.whole(x)[:, 0]
    assert 0.85 < np.exp(whole).mean() < 0.93
    assert abs((layer.sifted(x)[:, 0] - whole).mean()) < 1e-4


def test_each_sentence_gets_its_wanted_tokens_and_as_many_more_of_the_best():
    layer, x = like_a_trained_layer(3, 64, 9000)
    x *= 4
    whole = layer.whole(x)
    order = np.argsort(-whole)
    prefixes, phrases = [[order[2, -1], -1], [order[2, -2], 9000]], [[[-1] * 40], [order[0, :40]]]
    found = layer.sifted(x, 20, [prefixes, phrases], sentences=[[1], [1], [0]])
    for row, tokens in [(0, [order[2, -2], *order[0, :60]]), (1, order[0, :40]), (2, order[2, -1])]:
        np.testing.assert_allclose(found[row, tokens], whole[row, tokens], atol=1e-3)
    assert found[2, order[2, -2]] == -np.inf


def test_ranking_more_than_it_can_bound_computes_everything():
    layer, x = like_a_trained_layer(2, 5, 37)
    np.testing.assert_allclose(layer.sifted(x, ranked=37), layer.whole(x), atol=1e-4)


@pytest.mark.parametrize("inputs", [512, 4096])
def test_an_input_along_its_weights_does_not_overflow(inputs):
    table = normal(1500, inputs)
    x = table[:64] * 30 / inputs
    assert (Layer(table).sifted(x).argmax(axis=1) == np.arange(64)).all()


def test_tokens_with_the_same_weights_are_all_kept():
    found = Layer(np.ones((3000, 8), "float32")).sifted(normal(2, 8))
    np.testing.assert_allclose(found, -np.log(3000), atol=1e-3)


def test_nan_reaches_the_search_which_reports_it():
    layer, x = like_a_trained_layer(2, 64, 3000)
    x[0, 3] = np.nan
    assert np.isnan(layer.sifted(x)).any(axis=1).tolist() == [True, False]
    layer.bias[1234] = np.nan
    assert np.isnan(layer.sifted(x[1:])).any()
    assert layer.sifted(x[:0]).shape == (0, 3000)


@pytest.mark.parametrize(
    ("inputs", "changes", "message"),
    [
        (8, {"ranked": 0}, "ranked"),
        (8, {"wanted": [[[1]]], "sentences": [[1]]}, "sentences must lie"),
        (8, {"wanted": [5]}, "sentences must lie"),
        (8, {"sentences": [[0], [0]]}, "sentences must have shape"),
        (4097, {}, "at most 4096"),
    ],
)
def test_a_bad_input_is_an_error(inputs, changes, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        Layer(normal(3, inputs)).sifted(normal(1, inputs), **changes)
