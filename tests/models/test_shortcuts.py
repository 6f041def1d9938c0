"""A step's fused layers and its sifted output, against the same search without them."""

import numpy as np
import pytest
import tensorflow as tf

import kerasnmt
from kerasnmt.ops import library
from kerasnmt.ops.compiled_kernels import CompiledKernels
from tests import tiny
from tests.models.test_networks import GROUPED, LIKE_MARIAN, LIKE_QWEN, LIKE_T5, SOURCE, STUDENT


class OneByOne(CompiledKernels):
    def fuse(self, layer):
        return None

    def sifted_log_probs(self, *arguments):
        return None


class Counting(CompiledKernels):
    fused = sifted = 0

    def fuse(self, layer):
        step = super().fuse(layer)
        self.fused += step is not None
        return step

    def sifted_log_probs(self, *arguments):
        found = super().sifted_log_probs(*arguments)
        self.sifted += found is not None
        return found


def compare(model, precision, tolerance, **inputs):
    kernels = Counting(precision)
    found = model.search(SOURCE, kernels=kernels, attention=True, **inputs)
    wanted = model.search(SOURCE, kernels=OneByOne(precision), attention=True, **inputs)
    np.testing.assert_array_equal(found["ids"], wanted["ids"])
    for key in ("scores", "attention"):
        np.testing.assert_allclose(found[key], wanted[key], rtol=0, atol=tolerance)
    return kernels


@pytest.mark.parametrize(
    ("settings", "precision", "tolerance"),
    [
        ({**LIKE_MARIAN, **GROUPED}, "float32", 0),
        (LIKE_T5, "int8", 0),
        # Its sigmoid rounds differently from TensorFlow's.
        (STUDENT, "float32", 1e-5),
        ({"decoder_cell": "ssru"}, "int8", 1e-3),
    ],
)
def test_a_fused_layer_computes_what_its_parts_do(settings, precision, tolerance):
    search = {"beam_size": 6, "n_best": 2, "max_decode_length": 11, "min_decode_length": 10}
    model = tiny.shake(tiny.transformer(search=search, num_decoder_layers=2, **settings))
    assert compare(model, precision, tolerance, max_lengths=[11, 2, 11]).fused == 2


@pytest.mark.parametrize("settings", [LIKE_QWEN, {"norm_position": "sandwich"}, None])
def test_a_layer_that_does_more_is_not_fused(settings):
    model = tiny.transformer(search={"max_decode_length": 2}, **settings or {})
    if settings is None:
        model.enable_lora(2)
    assert not compare(tiny.shake(model), "float32", 0).fused


def gathered(shapes, norm=4, recurs=False):
    ops, none = library.load(), tf.zeros([0])
    packed = [ops.kerasnmt_pack_weights(tf.ones(each), none, False, "float32") for each in shapes]
    norms = [tf.ones([norm]), none] * 3
    return ops.kerasnmt_gather_layer(packed, [none] * len(packed), norms, recurs, "relu", True, 0.1)


SHAPES = [(4, 6), (4, 12), (6, 4), (4, 6), (6, 4), (4, 9), (4, 9), (9, 4)]


@pytest.mark.parametrize("place", range(2 * len(SHAPES)))
def test_a_weight_of_the_wrong_size_is_an_error(place):
    def step(shapes):
        chunks = [tf.ones([1, length, 12]) for length in (0, 3)]
        own, source = (CompiledKernels("float32").cache_sequences(each, None) for each in chunks)
        reads = (own, [[0, 0]], [[[True]]], tf.zeros([0, 0, 0]), source, [[0]], [[[True] * 3]])
        run = library.load().kerasnmt_layer_step
        return run(tf.ones([1, 1, 4]), gathered(shapes), *reads, 2, 2, False, False, tf.float32)

    assert step(SHAPES).state.shape == (1, 1, 12)
    wrong = np.array(SHAPES)
    wrong.flat[place] += 2
    with pytest.raises(tf.errors.InvalidArgumentError):
        step(wrong)


@pytest.fixture(scope="module")
def wide_model():
    model = tiny.transformer(16_000, hidden_size=256, output_bias=True)
    model.embedding.table.assign(model.embedding.table * 4)
    return model.as_int8()


@pytest.fixture
def wide(wide_model, monkeypatch):
    monkeypatch.setattr(library, "has_vnni", lambda: False)
    return wide_model


def settings(**given):
    return kerasnmt.SequenceBeamSearch(max_decode_length=5, n_best=2, **given).settings


def test_a_sifted_search_finds_the_same_whatever_it_must_write_or_avoid(wide):
    first = wide.search(SOURCE, settings=settings(beam_size=100), max_lengths=[1] * 3)["ids"]
    banned = settings(banned_ids=tuple(np.unique(first).tolist()))
    inputs = {"prefixes": [[900, 901], [], [902]], "phrases": [[[903]], [[904, 905]], []]}
    assert compare(wide, "int8", 0.01, settings=settings(), **inputs).sifted
    assert compare(wide, "int8", 0.01, settings=banned).sifted


def test_a_search_that_may_favour_any_token_is_not_sifted(wide, monkeypatch):
    assert not compare(wide, "int8", 0, settings=settings(token_bias=((900, 50.0),))).sifted
    assert not compare(wide, "int8", 0, settings=settings(temperature=9.0, seed=1)).sifted
    assert not compare(wide, "int8", 0, settings=settings(), hooks=kerasnmt.SearchHooks()).sifted
    assert not compare(kerasnmt.Ensemble([wide, wide]), "int8", 0, settings=settings()).sifted
    monkeypatch.setattr(library, "has_vnni", lambda: True)
    assert not compare(wide, "int8", 0, settings=settings()).sifted
