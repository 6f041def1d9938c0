import gc
import os
from pathlib import Path

import hypothesis
import keras
import pytest
import tensorflow as tf

from tests import tiny

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

# The tests' time goes into making graphs that then run for a moment. TensorFlow's optimiser stays
# on in the `optimiser` fixture, and in most processes that they start, such as the one that runs
# an export as a server would.
tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
gc.set_threshold(100_000, 20, 20)


def pytest_collection_modifyitems(items):
    """The files with the longest tests go first, so that no worker is left alone at the end."""
    long = ("tests/export/test_export", "tests/training/test_distributed", "tests/format_")
    items.sort(key=lambda item: not item.nodeid.startswith(long))


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    os.environ["KERASNMT_CACHE"] = str(shared / "cache")


@pytest.fixture(scope="module", autouse=True)
def small_heap():
    """One collection of the graphs that many files leave behind can take most of a minute."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(0)


@pytest.fixture(params=["compiled", "standard"])
def ops(request):
    return request.param


@pytest.fixture(params=[device.name for device in tf.config.list_logical_devices()])
def device(request):
    with tf.device(request.param):
        yield request.param


@pytest.fixture(scope="session")
def test_data():
    if not os.environ.get("KERASNMT_TEST_DATA"):
        pytest.skip("KERASNMT_TEST_DATA is not set")
    return Path(os.environ["KERASNMT_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def translator():
    """A small model that has learned `tiny.pairs`. Tests must not change it."""
    trained = tiny.trained_translator()
    trained.keep_graphs_on_disk()
    return trained


@pytest.fixture(scope="session")
def translator_file(translator, tmp_path_factory):
    path = tmp_path_factory.mktemp("translator") / "model.keras"
    translator.save(path)
    return path


@pytest.fixture(scope="session")
def language_model():
    return tiny.translator(transformer_type="language_model")
