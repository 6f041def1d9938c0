import keras
import numpy as np
import pytest
import tensorflow as tf

import kerasnmt
from tests import tiny

NO_DROPOUT = {"embedding_dropout": 0, "attention_dropout": 0, "ffn_dropout": 0}
T5_LIKE = {"positions": "relative", "norm": "rms", "use_bias": False, "gated": True}


def batch(rows=7, seed=0):
    chance = np.random.default_rng(seed)
    source, target = (
        chance.integers(1, 20, (rows, width))
        * (np.arange(width) < chance.integers(1, 7, (rows, 1)))
        for width in (6, 5)
    )
    return (source, target), target


def model_with(ops="auto", **settings):
    keras.utils.set_random_seed(0)
    return tiny.shake(tiny.transformer(search={"ops": ops}, **{**NO_DROPOUT, **settings}), 0.1)


def plain_step(model, x, y, smoothing):
    """The loss, the gradient's norm, and the weights after a step of SGD at rate 1."""
    with tf.GradientTape() as tape:
        losses = keras.losses.categorical_crossentropy(
            tf.one_hot(y, 20), model(x), from_logits=True, label_smoothing=smoothing
        )
        loss = tf.reduce_mean(losses[y != 0])
    gradients = [tf.convert_to_tensor(each) for each in tape.gradient(loss, model.weights)]
    stepped = [weight - each for weight, each in zip(model.get_weights(), gradients, strict=True)]
    return float(loss), float(tf.linalg.global_norm(gradients)), stepped


def assert_weights(model, wanted, tolerance=1e-4):
    for ours, theirs in zip(model.get_weights(), wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=tolerance)


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ({}, {}),
        ({"ops": "standard"}, {}),
        ({}, {"accumulation_steps": 3}),
        ({}, {"accumulation_steps": 9}),
        ({}, {"jit_compile": True}),
        ({}, {"metrics": [kerasnmt.Perplexity]}),
        ({**T5_LIKE, "activation": "gelu", "share_weights": False}, {}),
        ({"dtype": "mixed_bfloat16", "output_bias": True, "norm_position": "post"}, {}),
    ],
    ids=str,
)
def test_a_step_is_the_plain_gradient_step(settings, options):
    x, y = batch()
    loss, norm, wanted = plain_step(model_with(**{**settings, "dtype": "float32"}), x, y, 0.1)
    model, tolerance = model_with(**settings), 2e-2 if "dtype" in settings else 1e-4
    options = {**options, "metrics": [metric() for metric in options.get("metrics", ())]}
    model.compile(keras.optimizers.SGD(1.0), kerasnmt.SequenceCrossEntropy(0, 0.1), **options)
    history = model.fit(x, y, verbose=0).history
    assert_weights(model, wanted, tolerance)
    assert history["loss"] == pytest.approx([loss], tolerance)
    assert set(history) == {"loss", *(metric.name for metric in options["metrics"])}
    assert float(model.last_step.gradient_norm) == pytest.approx(norm, tolerance)
    assert model.last_step.tokens == np.count_nonzero(y)


def test_float16_learns_with_loss_scaling():
    model = model_with(dtype="mixed_float16", embedding_dropout=0.1)
    model.compile(kerasnmt.FusedAdam(0.01))
    losses = model.fit(*batch(), epochs=20, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2


def test_evaluate_is_a_mean_over_tokens_whatever_the_batches():
    model, (x, y) = model_with(), batch()
    model.compile()
    wanted = plain_step(model, x, y, 0)[0]
    assert model.evaluate(x, y, batch_size=2, verbose=0) == pytest.approx(wanted, 1e-5)
    assert model.test_on_batch(x, y) == pytest.approx(wanted, 1e-5)


def test_a_keras_loss_is_honoured():
    model, (x, y) = model_with(), batch()
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    wanted = float(loss(y, model(x)))
    model.compile(loss=loss)
    assert model.train_on_batch(x, y) == pytest.approx(wanted, 1e-5)
    with pytest.raises(ValueError, match="accumulation_steps needs"):
        model.compile(loss=loss, accumulation_steps=2)


def test_dropout_differs_from_step_to_step(ops):
    model = model_with(ops, embedding_dropout=0.3)
    model.compile(kerasnmt.FusedAdam(1e-12))
    losses = model.fit(*batch(), epochs=3, shuffle=False, verbose=0).history["loss"]
    assert np.diff(np.sort(losses)).min() > 1e-4


def test_fused_adam_is_adam():
    settings = {"beta_2": 0.9, "epsilon": 1e-4, "weight_decay": 0.1, "global_clipnorm": 2.0}
    weights = []
    for kind in (kerasnmt.FusedAdam, keras.optimizers.Adam):
        optimizer, weight = (
            kind(kerasnmt.WarmupSchedule(0.1, 3), **settings),
            keras.Variable([1.0, 2]),
        )
        for _ in range(6):
            optimizer.apply([tf.square(weight)], [weight])
        weights.append(weight.numpy())
    np.testing.assert_allclose(*weights, rtol=1e-5)


def test_schedule():
    schedule = kerasnmt.WarmupSchedule(0.01, 100)
    rates = [schedule(update - 1) for update in (1, 50, 100, 400)]
    np.testing.assert_allclose(rates, [0.0001, 0.005, 0.01, 0.005], rtol=1e-6)


def test_a_compiled_model_trains_on_after_loading(tmp_path):
    model = model_with()
    model.compile(kerasnmt.FusedAdam(kerasnmt.WarmupSchedule(0.01, 2)), accumulation_steps=2)
    model.fit(*batch(), verbose=0)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.accumulation_steps == 2
    for each in (model, loaded):
        each.fit(*batch(seed=1), shuffle=False, verbose=0)
    assert_weights(loaded, model.get_weights(), 0)
