"""Traces a graph once for each structure, whatever the values and the batch shapes."""

import functools
import threading
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from kerasnmt.runtime.private import on_host

# Graphs take megabytes each, and a long-lived process may be handed ever new beam sizes.
_MOST_TRACES = 32


class TraceCache:
    def __init__(self) -> None:
        # Tracing is all Python, so two traces at once would be no quicker than one after the other.
        self._tracing = threading.RLock()
        self._traces: dict[Hashable, Any] = {}
        self.recent: dict[Hashable, Any] = {}  # What its owner has made of them for recent calls.
        self.on_disk = False  # whether its owner also looks for graphs in the cache on disk

    def get(
        self, key: Hashable, function: Callable[..., Any], *signature: Any
    ) -> Callable[..., Any]:
        """A graph that exists is returned at once, even while another is being traced."""

        def trace() -> Callable[..., Any]:
            wrapped = tf.function(lambda *inputs: function(*inputs), autograph=False)
            return wrapped.get_concrete_function(*signature)

        return self.keep(key, trace)

    def keep(self, key: Hashable, make: Callable[[], Any]) -> Any:
        """What `make` returned for this key, such as an object that holds graphs."""
        if (kept := self._traces.get(key)) is not None:
            return kept
        with self._tracing:
            if key not in self._traces:
                self._traces[key] = make()
                if len(self._traces) > _MOST_TRACES:
                    del self._traces[next(iter(self._traces))]
            return self._traces[key]

    def clear(self) -> None:
        with self._tracing:
            self._traces, self.recent = {}, {}


def specs_of(arrays: Any) -> Any:
    """A signature that takes any sizes, for a nest of tensors, arrays or specs."""
    return tf.nest.map_structure(
        lambda each: tf.TensorSpec([None] * len(each.shape), tf.as_dtype(each.dtype)), arrays
    )


def tensors_of(arrays: Mapping[str, np.ndarray]) -> dict[str, tf.Tensor]:
    """The arrays as tensors. Scalars are cached, as a call has dozens that seldom change."""
    if not tf.executing_eagerly():
        return {name: tf.constant(each) for name, each in arrays.items()}
    return {
        name: on_host(each) if each.ndim else _scalar(each.item(), each.dtype)
        for name, each in arrays.items()
    }


@functools.lru_cache(maxsize=128)
def _scalar(value: Hashable, dtype: np.dtype) -> tf.Tensor:
    return on_host(np.array(value, dtype))
