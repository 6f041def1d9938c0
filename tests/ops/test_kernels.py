import math
import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

from kerasnmt.ops import library
from kerasnmt.ops.choice import GpuKernels
from kerasnmt.ops.compiled_kernels import CompiledKernels
from kerasnmt.ops.kernels import DenseWeights, View
from kerasnmt.ops.standard_kernels import StandardKernels

ERRORS = {"float32": 1e-4, "bfloat16": 0.04, "int8": 0.12}
ACTIVATIONS = {
    None: lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
    "swish": lambda x: x / (1 + np.exp(-x)),
}
chance = np.random.default_rng(0)


def normal(*shape):
    return chance.normal(size=shape).astype("float32")


@pytest.mark.parametrize("precision", ERRORS)
@pytest.mark.parametrize(
    ("rows", "inputs", "outputs", "activation"),
    [
        (1, 1, 1, None),
        (5, 33, 257, "relu"),
        (300, 64, 70, "gelu"),
        (7, 515, 3, "gelu_tanh"),
        (0, 8, 8, None),
        (130, 17, 600, "swish"),
    ],
)
def test_dense(precision, rows, inputs, outputs, activation):
    x, kernel = normal(1, rows, inputs), normal(inputs, outputs) / inputs**0.5
    bias, residual = normal(outputs), normal(1, rows, outputs)
    wanted = (ACTIVATIONS[activation](x @ kernel + bias) if rows else 0) + residual
    for weights in (DenseWeights(kernel, bias), DenseWeights(kernel.T, bias, transposed=True)):
        found = CompiledKernels(precision).dense(x, weights, activation, residual)
        np.testing.assert_allclose(found, wanted, atol=ERRORS[precision])


def test_dense_int8_does_not_saturate_on_extreme_values():
    x = np.array([[[-1.0] + [1.0] * 255]], "float32")
    found = CompiledKernels("int8").dense(x, DenseWeights(np.ones((256, 4), "float32")))
    np.testing.assert_allclose(found, 254, rtol=0.02)


@pytest.mark.parametrize("precision", ERRORS)
def test_packed_weights_never_go_stale(precision):
    kernel = keras.Variable(np.eye(4, dtype="float32"))
    apply = tf.function(lambda x: CompiledKernels(precision).dense(x, DenseWeights(kernel)))
    changes = [
        lambda: kernel.assign(2 * np.eye(4)),
        lambda: kernel.value.assign_add(tf.eye(4)),
        lambda: kernel.value.scatter_add(tf.IndexedSlices(tf.eye(4), tf.range(4))),
    ]
    for scale, change in enumerate([lambda: None, *changes], start=1):
        change()
        np.testing.assert_allclose(apply(tf.ones([1, 1, 4])), scale, rtol=0.02)


@pytest.mark.parametrize("centred", [True, False])
def test_normalize(centred):
    x, scale, offset = 3 + normal(2, 3, 37), normal(37), normal(37) if centred else None
    moved = x - centred * x.mean(-1, keepdims=True)
    wanted = moved / np.sqrt((moved**2).mean(-1, keepdims=True) + 1e-6) * scale
    found = CompiledKernels("float32").normalize(x, scale, offset, 1e-6)
    np.testing.assert_allclose(found, wanted + (offset if centred else 0), atol=1e-4)


@pytest.mark.parametrize(
    ("kernels", "error"),
    [(StandardKernels, 1e-4), (GpuKernels, 1e-4), (lambda: CompiledKernels("int8"), 0.04)],
)
@pytest.mark.parametrize(("head_size", "places"), [(1, [1]), (19, [70]), (64, [0, 3, 3, 3])])
def test_attention(device, kernels, error, head_size, places):
    kernels, memory, keys = kernels(), None, sum(places)
    chunks = [normal(2, count, 4 * head_size) for count in places]
    for chunk in chunks:
        memory = kernels.remember(tf.constant(chunk), 2, memory)
    query, bias, visible = (
        normal(2, 3, 2 * head_size),
        normal(2, 3, keys),
        normal(2, 3, keys) > -0.5,
    )
    visible[0, 0] = False
    stored = np.concatenate(chunks, axis=1).reshape(2, keys, 2, 2, head_size)
    scores = np.einsum("sqhd,skhd->shqk", query.reshape(2, 3, 2, -1), stored[:, :, 0])
    weights = np.exp(scores / head_size**0.5 + bias) * visible[:, None]
    weights /= weights.sum(-1, keepdims=True) + 1e-30
    wanted = np.einsum("shqk,skhd->sqhd", weights, stored[:, :, 1]).reshape(query.shape)
    looking = (tf.constant(query), memory, View(tf.constant(visible), tf.constant(bias)), 2)
    np.testing.assert_allclose(kernels.attend(*looking, lambda x: x), wanted, atol=error)
    np.testing.assert_allclose(kernels.attention(*looking), weights.mean(axis=1), atol=error)


@pytest.mark.parametrize(
    "changes",
    [{"origins": [[2]]}, {"origins": [[0, 0]]}, {"keys": 4}, {"heads": 3}, {"width": 6}],
)
def test_a_bad_attention_input_is_an_error(device, changes):
    given = {"origins": [[0]], "keys": 3, "heads": 2, "width": 4, **changes}
    kernels = GpuKernels()
    view = View(tf.ones([1, 1, given["keys"]], bool), None, tf.constant(given["origins"]))
    memory = kernels.remember(tf.ones([1, 3, 8]), 2)
    with pytest.raises(tf.errors.InvalidArgumentError):
        kernels.attend(tf.ones([1, 1, given["width"]]), memory, view, given["heads"], None)


def test_a_bad_dense_input_is_an_error():
    with pytest.raises(tf.errors.InvalidArgumentError, match="x must have shape"):
        CompiledKernels("int8").dense(normal(1, 1, 3), DenseWeights(normal(4, 4)))


def test_the_instruction_set_is_the_one_asked_for():
    target = library.load().kerasnmt_cpu_info().simd_target.numpy().decode()
    assert target.lower() == os.environ.get("KERASNMT_MAX_ISA", target.lower())


@pytest.mark.parametrize(("ours", "onednn"), [("avx2", "AVX2"), ("sse2", "SSE41")])
def test_on_an_older_cpu(ours, onednn):
    files = [__file__, "tests/search/test_top_candidates.py"]
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *files, "-k", "not older_cpu and not standard"],
        env={**os.environ, "KERASNMT_MAX_ISA": ours, "ONEDNN_MAX_CPU_ISA": onednn},
        check=True,
    )


@pytest.mark.parametrize("onednn", ["AVX2", "SSE41"])
def test_an_older_cpu_avoids_the_slow_reference_code(onednn):
    output = subprocess.check_output(
        [sys.executable, "-m", "pytest", "-qs", f"{__file__}::test_dense"],
        env={**os.environ, "ONEDNN_MAX_CPU_ISA": onednn, "ONEDNN_VERBOSE": "1"},
        text=True,
    )
    assert "exec,cpu,matmul" in output or onednn == "SSE41"  # There, oneDNN may run nothing.
    assert "exec,cpu,matmul,ref" not in output
