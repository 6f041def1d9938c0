import numpy as np
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st

from kerasnmt.ops.rows import keeping, repeated, row_ids


@given(st.lists(st.lists(st.integers(-5, 5), max_size=4), max_size=5), st.integers(0, 3))
@example([], 2)
@example([[], [], [1], []], 0)
def test_each_does_what_it_would_to_lists(lists, times):
    flat = [value for row in lists for value in row]
    lengths = np.array(list(map(len, lists)), "int64")
    for splits in (tf.int32, tf.int64):
        rows = tf.RaggedTensor.from_row_lengths(np.array(flat, "int32"), tf.cast(lengths, splits))
        assert row_ids(rows).numpy().tolist() == [i for i, row in enumerate(lists) for _ in row]
        assert keeping(rows, rows.values > 0).to_list() == [[x for x in r if x > 0] for r in lists]
    assert repeated(rows.values, times).numpy().tolist() == [x for x in flat for _ in range(times)]
