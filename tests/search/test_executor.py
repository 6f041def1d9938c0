from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

from tests.search.toy import Toy


@pytest.mark.parametrize("branches", [False, True])
def test_many_threads_finish_whatever_the_step_function_holds(branches):
    model = Toy()

    def step(ids, number, cache):
        if branches:
            cache = tf.cond(number >= 0, lambda: cache, lambda: cache + 1)
        return model.step(ids, number, cache)

    search = tf.function(lambda sources: model.search(sources, {"ops": "compiled"}, step))
    traced = search.get_concrete_function(tf.TensorSpec([None], tf.int32))
    loop = next(op for op in traced.graph.get_operations() if op.type.endswith("While"))
    if not tf.config.get_visible_devices("GPU"):
        assert ("_executor" in loop.get_attr("body").attr) != branches
    wanted = model.search(np.arange(9), {"ops": "standard"})["ids"]
    with ThreadPoolExecutor(16) as pool:
        for found in pool.map(traced, [tf.range(9)] * 64):
            np.testing.assert_array_equal(found["ids"], wanted)
