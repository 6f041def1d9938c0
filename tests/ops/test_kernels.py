import math
import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

from kerasnmt.ops import library
from kerasnmt.ops.compiled_attention import CompiledAttentionKernels
from kerasnmt.ops.compiled_kernels import CompiledKernels
from kerasnmt.ops.kernels import AttentionMetadata, DenseWeights, Heads
from kerasnmt.ops.rounded import Int8Weights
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


@pytest.mark.parametrize("inputs", [6, 1024, 1028, 2500])
@pytest.mark.parametrize("rows", [1, 27])
def test_int8_sums_are_exact_at_any_depth(rows, inputs):
    """The first outputs have the largest sums that there can be, of each sign."""
    x, codes = chance.integers(0, 256, (rows, inputs)), chance.integers(-64, 65, (19, inputs))
    x[0], codes[0], codes[1] = 255, 64, -64
    x[:, 0], x[:, 1] = 0, 255
    rounded = Int8Weights(codes.astype("int8"), np.ones(19, "float32"))
    weights = DenseWeights(rounded.codes, None, True, rounded=rounded)
    found = CompiledKernels("int8").dense(x[None].astype("float32"), weights)
    np.testing.assert_array_equal(found[0], (x @ codes.T).astype("float32"))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("extra", [0, 1])
def test_int8_sums_are_exact_at_the_limit_of_16_bits(sign, extra):
    """Four products of 255 and 32 just fit. With one more in a code, their words must not pair."""
    x, codes = np.full((5, 44), 255), np.full((40, 44), 32)
    codes[37, 1::4] += extra
    rounded = Int8Weights((sign * codes).astype("int8"), np.ones(40, "float32"))
    weights = DenseWeights(rounded.codes, None, True, rounded=rounded)
    found = CompiledKernels("int8").dense(x[None].astype("float32"), weights)
    np.testing.assert_array_equal(found[0], sign * x @ codes.T)


@pytest.mark.parametrize("precision", ["float32", "int8"])
@pytest.mark.parametrize(("rows", "inputs"), [(1, 150), (3, 2048), (40, 333), (130, 64)])
def test_skipping_zeros_changes_no_bit(precision, rows, inputs):
    """Among rows that are full, the zeros of the others are multiplied like any number."""
    sparse = np.maximum(normal(1, rows, inputs) - 1.9, 0)
    sparse[0, 0, -1], sparse[0, 1:2] = 1, 0
    weights, kernels = DenseWeights(normal(inputs, 70), normal(70)), CompiledKernels(precision)
    mixed = np.stack([sparse, normal(*sparse.shape)], axis=2).reshape(1, -1, inputs)
    found = kernels.dense(sparse, weights)
    np.testing.assert_array_equal(found, kernels.dense(mixed, weights)[:, ::2])
    np.testing.assert_allclose(found, sparse @ weights.kernel + weights.bias, atol=0.3)


def listed_weights(lists, inputs=8, biased=True):
    rounded = Int8Weights.of(normal(500, inputs), transposed=True)
    outputs = tf.constant(chance.permutation(500)[:400], tf.int32)
    needed = tf.ragged.constant(lists, tf.int32, row_splits_dtype=tf.int32)
    return DenseWeights(
        rounded.codes, normal(500) if biased else None, True, outputs, rounded, needed
    )


@pytest.mark.parametrize(("inputs", "biased"), [(5, True), (64, False), (2000, True)])
@pytest.mark.parametrize("sentences", [[2], [0, 0, 1, 2, 3] * 2])
def test_a_sentence_gets_just_the_logits_that_it_needs(inputs, biased, sentences):
    lists = [[0, 399], [], list(range(1, 400, 3)), [7]]
    weights, x = listed_weights(lists, inputs, biased), normal(len(sentences), 1, inputs)
    kernels = CompiledKernels("int8")
    whole, wanted = (
        kernels.dense(x, weights._replace(needed=None)).numpy(),
        np.full([10, 1, 400], -np.inf),
    )
    for row, sentence in enumerate(sentences):
        wanted[row, 0, lists[sentence]] = whole[row, 0, lists[sentence]]
    found = kernels.listed_logits(x, weights, np.int32(sentences)[:, None])
    np.testing.assert_array_equal(found, wanted[: len(sentences)])


@pytest.mark.parametrize("count", [200, 400])
def test_a_sentence_that_needs_many_logits_gets_the_same_from_packed_weights(count):
    weights, x, kernels = listed_weights([range(count)]), normal(1, 1, 8), CompiledKernels("int8")
    whole = kernels.dense(x, weights._replace(needed=None))
    wanted = np.where(np.arange(400) < count, whole, -np.inf)
    np.testing.assert_array_equal(kernels.listed_logits(x, weights, [[0]]), wanted)


def test_the_listing_op_gives_the_zeros_that_earlier_exports_ask_for():
    weights, x = listed_weights([[3]]), normal(1, 1, 8)
    stored = (*weights.rounded, weights.bias, weights.outputs)
    found = library.load().kerasnmt_listed_dense(x, *stored, [3], [0, 1], [[0]], x[:, :, :0])
    assert np.flatnonzero(found).tolist() == [3]


@pytest.mark.parametrize(("lists", "sentence"), [([[400]], 0), ([[-1]], 0), ([[0]], 1)])
def test_a_list_out_of_range_is_an_error(lists, sentence):
    with pytest.raises(tf.errors.InvalidArgumentError, match="must lie in"):
        CompiledKernels("int8").listed_logits(normal(1, 1, 8), listed_weights(lists), [[sentence]])


def test_a_list_out_of_order_is_an_error():
    with pytest.raises(tf.errors.InvalidArgumentError, match="must not fall"):
        CompiledKernels("int8").listed_logits(normal(1, 1, 8), listed_weights([[5, 4]]), [[0]])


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


@pytest.fixture(params=[StandardKernels, CompiledAttentionKernels, lambda: CompiledKernels("int8")])
def attention(request):
    """Kernels, and the error that their cache allows."""
    kernels = request.param()
    return kernels, 0.04 if isinstance(kernels, CompiledKernels) else 1e-4


def assert_attends(found, query, keys_values, metadata, heads, error):
    """`keys_values` is each row's whole history."""
    rows, time, _ = keys_values.shape
    split = keys_values.reshape(rows, time, 2, heads.key, heads.size)
    keys, values = np.moveaxis(np.repeat(split, heads.query // heads.key, axis=3), 2, 0)
    scores = np.einsum("rqhd,rkhd->rhqk", query.reshape(rows, -1, heads.query, heads.size), keys)
    weights = np.exp(scores / heads.size**0.5 + metadata.bias) * metadata.mask.numpy()[:, None]
    weights = weights / (np.sum(weights, -1, keepdims=True) + 1e-30)
    context = np.einsum("rhqk,rkhd->rqhd", weights, values).reshape(query.shape)
    np.testing.assert_allclose(found.context, context, atol=error)
    np.testing.assert_allclose(found.weights, weights, atol=error)


@pytest.mark.parametrize(
    ("heads", "time"), [(Heads(2, 2, 1), 1), (Heads(6, 2, 19), 70), (Heads(2, 1, 64), 9)]
)
def test_attention_over_sequences(device, attention, heads, time):
    kernels, error = attention
    query, keys_values = normal(2, 3, heads.query_width), normal(2, time, 2 * heads.key_width)
    mask = normal(2, 3, time) > -0.5
    mask[0, 0] = False
    metadata = AttentionMetadata(tf.constant(mask), bias=tf.constant(normal(heads.query, 3, time)))
    cache = kernels.cache_sequences(tf.constant(keys_values), heads)
    found = kernels.attend(tf.constant(query), cache, metadata, heads, with_weights=True)
    assert_attends(found, query, keys_values, metadata, heads, error)


@pytest.mark.parametrize("queries", [1, 4])
def test_a_few_queries_get_what_they_do_among_many(queries):
    """Alone, they share their heads among the threads."""
    kernels, heads = CompiledAttentionKernels(), Heads(9, 3, 32)
    cache = kernels.cache_sequences(tf.constant(normal(1, 200, 2 * heads.key_width)), heads)
    metadata = AttentionMetadata(tf.ones([1, 1, 200], bool), bias=tf.constant(normal(9, 1, 200)))
    query = tf.constant(normal(1, 12, heads.query_width))
    few, many = (
        kernels.attend(each, cache, metadata, heads, with_weights=True)
        for each in (query[:, :queries], query)
    )
    np.testing.assert_array_equal(few.context, many.context[:, :queries])
    np.testing.assert_array_equal(few.weights, many.weights[:, :, :queries])


@pytest.mark.parametrize("prompt_time", [None, 0, 5])
@pytest.mark.parametrize("heads", [Heads(2, 2, 19), Heads(6, 2, 8)])
def test_each_beam_attends_to_its_ancestors(device, attention, heads, prompt_time):
    """Three sentences of four beams, whose parents are drawn. The first leaves after two steps."""
    kernels, error = attention
    history = normal(3, prompt_time or 0, 2 * heads.key_width)
    prompts = None if prompt_time is None else kernels.cache_sequences(tf.constant(history), heads)
    cache = kernels.open_cache(prompts, tf.constant(3), heads)
    ancestors, parents = np.arange(3)[:, None], np.repeat(np.arange(3), 4)
    for step in range(5):
        rows = np.arange(len(parents))
        query, latest = (
            normal(len(rows), 1, heads.query_width),
            normal(len(rows), 1, history.shape[2]),
        )
        history = np.concatenate([history[parents], latest], axis=1)
        ancestors = np.column_stack([ancestors[parents], rows])
        metadata = AttentionMetadata(
            tf.constant(normal(len(rows), 1, history.shape[1]) > -1),
            bias=tf.constant(normal(heads.query, 1, history.shape[1])),
            ancestors=tf.constant(ancestors, tf.int32),
        )
        cache = kernels.cache_step(cache, tf.constant(latest), metadata, heads)
        found = kernels.attend(tf.constant(query), cache, metadata, heads, with_weights=True)
        assert_attends(found, query, history, metadata, heads, error)
        parents = rows // 4 * 4 + chance.integers(0, 4, len(rows))
        if step == 1:
            parents = parents[4:]
            cache = tf.nest.map_structure(lambda x: x if x is None or x.ndim == 0 else x[1:], cache)


def test_pruning_frees_dead_rows_and_changes_no_answer(device):
    kernels, heads, rows, steps = CompiledAttentionKernels(), Heads(2, 2, 4), np.arange(16), 20
    whole = pruned = kernels.open_cache(None, tf.constant(4), heads)
    table = renumbered = rows[:, None] // 4
    for step in range(1, steps + 1):
        latest, query = tf.constant(normal(16, 1, 16)), tf.constant(normal(16, 1, 8))
        parents = rows // 4 * 4 + chance.integers(0, 4, 16)
        table, renumbered = (np.column_stack([t[parents], rows]) for t in (table, renumbered))
        old, new = (
            AttentionMetadata(tf.ones([1, 1, step], bool), ancestors=tf.constant(each, tf.int32))
            for each in (table, renumbered)
        )
        whole, pruned = (kernels.cache_step(each, latest, old, heads) for each in (whole, pruned))
        np.testing.assert_array_equal(
            kernels.attend(query, pruned, new, heads).context,
            kernels.attend(query, whole, old, heads).context,
        )
        (pruned,), renumbered = kernels.prune([pruned], new.ancestors)
        renumbered = np.array(renumbered)
    early = tf.raw_ops.TensorListGetItem(
        input_handle=pruned, index=5, element_shape=-1, element_dtype=tf.float32
    )
    assert len(set(table[:, 5])) <= len(early) < 12


def test_the_attention_op_gives_the_mean_weights_that_earlier_exports_ask_for(device):
    kernels, heads, query = CompiledAttentionKernels(), Heads(2, 2, 4), tf.constant(normal(2, 3, 8))
    cache, mask = kernels.cache_sequences(tf.constant(normal(2, 5, 16)), heads), normal(2, 3, 5) > 0
    by_head = kernels.attend(query, cache, AttentionMetadata(mask), heads, with_weights=True)
    absent = tf.zeros([0, 0], tf.int32), tf.zeros([0, 0, 0])
    _, mean = library.load().kerasnmt_attend(query, cache, absent[0], mask, absent[1], 2, True)
    np.testing.assert_allclose(mean, np.mean(by_head.weights, axis=1), atol=1e-6)


@pytest.mark.parametrize(
    "changes",
    [
        *({"ancestors": ancestors} for ancestors in ([[2]], [[-1]], [[0, 0]])),
        *({"heads": Heads(*counts, 2)} for counts in ((3, 3), (2, 1), (2, 4))),
        {"keys": 4},
        {"width": 6},
    ],
)
def test_a_bad_attention_input_is_an_error(device, changes):
    given = {"ancestors": [[0]], "keys": 3, "heads": Heads(2, 2, 2), "width": 4, **changes}
    kernels, mask = CompiledAttentionKernels(), tf.ones([1, 1, given["keys"]], bool)
    metadata = AttentionMetadata(mask, ancestors=tf.constant(given["ancestors"]))
    cache = kernels.cache_sequences(tf.ones([1, 3, 8]), given["heads"])
    with pytest.raises(tf.errors.InvalidArgumentError):
        kernels.attend(tf.ones([1, 1, given["width"]]), cache, metadata, given["heads"])


def test_a_bad_dense_input_is_an_error():
    with pytest.raises(tf.errors.InvalidArgumentError, match="x must have shape"):
        CompiledKernels("int8").dense(normal(1, 1, 3), DenseWeights(normal(4, 4)))


def test_the_instruction_set_is_the_one_asked_for():
    target = library.load().kerasnmt_cpu_info().simd_target.numpy().decode()
    assert target.lower() == os.environ.get("KERASNMT_MAX_ISA", target.lower())


@pytest.mark.parametrize(("ours", "onednn"), [("avx2", "AVX2"), ("sse2", "ALL")])
def test_on_an_older_cpu(ours, onednn):
    """Where the CPU has VNNI and our own kernels are held below it, oneDNN multiplies int8."""
    others = ["ops/test_blocks", "ops/test_sift", "search/test_top_candidates"]
    files = [__file__, *(f"tests/{name}.py" for name in others)]
    limits = {"KERASNMT_MAX_ISA": ours, "ONEDNN_MAX_CPU_ISA": onednn, "ONEDNN_VERBOSE": "1"}
    output = subprocess.check_output(
        [sys.executable, "-m", "pytest", "-qs", *files, "-k", "not older_cpu and not standard"],
        env={**os.environ, **limits},
        text=True,
    )
    # oneDNN's reference code is about a thousand times slower than the rest.
    assert "exec,cpu,matmul,ref" not in output
