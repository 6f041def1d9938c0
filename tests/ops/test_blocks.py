"""Weights in blocks, against a reading of the stored form that shares no code with the package."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from kerasnmt.ops import library
from kerasnmt.ops.compiled_kernels import CompiledKernels
from kerasnmt.ops.kernels import DenseWeights
from kerasnmt.ops.rounded import BlockWeights
from kerasnmt.ops.standard_kernels import StandardKernels

LEVELS = [-127, -93, -72, -56, -42, -29, -18, -6, 5, 16, 28, 40, 54, 69, 87, 112]
HADAMARD = np.array([[(-1) ** (i & j).bit_count() for j in range(64)] for i in range(64)]) / 8
# The error of the rounded weights, as a share of the weights' spread.
ERRORS = {8: 0.007, 4: 0.09}
SHAPES = [(1, 1), (33, 257), (64, 64), (200, 70), (1100, 3)]
chance = np.random.default_rng(0)


def normal(*shape):
    return chance.normal(size=shape).astype("float32")


def floats_of(blocks, outputs):
    """[inputs, outputs]"""
    codes, scales, (means, spreads), outliers, wide = (np.array(part) for part in blocks)
    if codes.shape[2] == 4096:
        integers = codes.astype(int) - 128
    else:
        integers = np.take(LEVELS, np.concatenate([codes & 15, codes >> 4], axis=2))
    columns = []
    for panel, place in (divmod(output, 64) for output in range(outputs)):
        own = integers[panel].reshape(-1, 16, 64, 4)[:, :, place].reshape(-1, 64)
        rotated = (own * scales[panel, :, place, None].astype(float)) @ HADAMARD
        columns.append(rotated.ravel()[: len(means)] * spreads + means)
        columns[-1][outliers] += wide[panel, :, place]
    return np.transpose(columns)


def stored(kernel, bits, bias=None):
    blocks = BlockWeights.of(tf.constant(kernel), False, bits)
    return DenseWeights(blocks.codes, bias, True, rounded=blocks, width=kernel.shape[1])


def relative_error(found, wanted):
    return np.sqrt(np.mean((np.array(found) - wanted) ** 2) / np.mean(wanted**2))


@pytest.mark.parametrize("bits", ERRORS)
@pytest.mark.parametrize(("inputs", "outputs"), SHAPES)
def test_blocks_stand_for_their_weights(bits, inputs, outputs):
    kernel = normal(inputs, outputs)
    blocks = BlockWeights.of(tf.constant(kernel), False, bits)
    wanted = floats_of(blocks, outputs)
    assert relative_error(wanted, kernel) < ERRORS[bits]
    np.testing.assert_allclose(blocks.values()[:outputs], wanted.T, atol=1e-4)
    ids = chance.integers(0, outputs, (2, 3))
    np.testing.assert_allclose(blocks.values(tf.constant(ids)), wanted.T[ids], atol=1e-4)


@pytest.mark.parametrize("dtype", [tf.float32, tf.float16, tf.bfloat16])
def test_a_kernel_is_rounded_alike_however_it_is_held(dtype):
    kernel = tf.cast(normal(70, 130), dtype)
    wanted = BlockWeights.of(tf.cast(kernel, tf.float32), False, 4)
    for found, part in zip(BlockWeights.of(tf.transpose(kernel), True, 4), wanted, strict=True):
        np.testing.assert_array_equal(found, part)


@pytest.mark.parametrize("bits", ERRORS)
@pytest.mark.parametrize(("inputs", "outputs"), SHAPES)
@pytest.mark.parametrize("rows", [0, 1, 7, 250])
def test_both_kinds_of_kernel_multiply_by_them(bits, inputs, outputs, rows):
    weights = stored(normal(inputs, outputs) / inputs**0.5, bits, normal(outputs))
    x, residual = normal(1, rows, inputs), normal(1, rows, outputs)
    wanted = np.maximum(x @ floats_of(weights.rounded, outputs) + weights.bias, 0) + residual
    for kernels, error in [(CompiledKernels("int8"), 0.06), (StandardKernels(), 1e-4)]:
        found = kernels.dense(tf.constant(x), weights, "relu", residual)
        np.testing.assert_allclose(found, wanted, atol=error)


@pytest.mark.parametrize("bits", ERRORS)
def test_a_row_does_not_depend_on_its_batch(bits):
    weights, x, kernels = (
        stored(normal(130, 70), bits),
        normal(1, 200, 130),
        CompiledKernels("int8"),
    )
    whole = kernels.dense(x, weights)
    for first, last in [(0, 1), (5, 8), (47, 60), (199, 200)]:
        np.testing.assert_array_equal(
            kernels.dense(x[:, first:last], weights), whole[:, first:last]
        )


def test_huge_activations_do_not_drown_the_others():
    """As in GPT-2's last layer, a few inputs are huge, and every output weighs them alike."""
    kernel, x = normal(256, 300), normal(1, 9, 256)
    kernel[[3, 200]] = 0.5 + normal(2, 300) / 300
    x[..., [3, 200]] = 300
    found, wanted = CompiledKernels("int8").dense(x, stored(kernel, 8)).numpy(), x @ kernel
    assert relative_error(found - 300, wanted - 300) < 0.02


def test_extreme_codes_do_not_saturate():
    """After the rotation every weight and every activation is at an end of its range."""
    ones = np.ones(64) @ HADAMARD
    kernel, x = np.float32(np.stack([ones, -ones], axis=1)), np.float32([[ones, -ones]])
    for bits in ERRORS:
        blocks = stored(kernel, bits).rounded
        flat = blocks._replace(
            codes=tf.fill(blocks.codes.shape, tf.constant(255, tf.uint8)),
            scales=tf.ones_like(blocks.scales),
            moments=tf.constant([[0.0] * 64, [1.0] * 64]),
        )
        weights = DenseWeights(flat.codes, None, True, rounded=flat, width=2)
        found = CompiledKernels("int8").dense(x, weights)
        np.testing.assert_allclose(found, x @ floats_of(flat, 2), rtol=0.01)


def test_a_value_that_is_not_finite_shows_in_its_own_row():
    x = normal(1, 3, 70)
    x[0, 0, 5], x[0, 1, 69] = np.nan, np.inf
    found = CompiledKernels("int8").dense(x, stored(normal(70, 5), 8))
    assert np.isfinite(found[0]).sum(axis=1).tolist() == [0, 0, 5]


def test_blocks_of_a_variable_never_go_stale():
    kernel = keras.Variable(np.eye(4, dtype="float32"))
    weights = DenseWeights(kernel, block_bits={"int4": 4}, width=4)
    apply = tf.function(lambda x: CompiledKernels("int4").dense(x, weights))
    for scale in (1, 2, 3):
        np.testing.assert_allclose(apply(tf.ones([1, 1, 4])), scale, rtol=0.1)
        kernel.value.assign_add(tf.eye(4))


@pytest.mark.parametrize("kernels", [lambda: CompiledKernels("int8"), StandardKernels])
def test_an_id_in_a_panels_padding_is_an_error(kernels):
    with pytest.raises(tf.errors.InvalidArgumentError):
        kernels().lookup(stored(normal(8, 5), 8), tf.constant([[5]]))


@pytest.mark.parametrize(
    "damage",
    [
        {"codes": tf.zeros([1, 1, 100], tf.uint8)},
        {"scales": tf.zeros([1, 2, 64], tf.float16)},
        {"moments": tf.zeros([2, 65])},
        {"outliers": tf.constant([0, 64])},
        {"outliers": tf.constant([-1, 0])},
        {"wide": tf.zeros([1, 1, 64], tf.float16)},
    ],
)
def test_parts_that_do_not_fit_are_an_error(damage):
    blocks, none = stored(normal(64, 5), 8).rounded._replace(**damage), tf.zeros([0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="must"):
        library.load().kerasnmt_block_dense(normal(1, 1, 64), *blocks, none, none, "", 5)
