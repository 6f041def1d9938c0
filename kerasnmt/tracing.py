"""Traces a graph once for each combination of settings, whatever the batch shapes."""

import threading
from collections.abc import Callable, Hashable
from typing import Any

import tensorflow as tf

# Graphs take megabytes each, and a long-lived process may be handed ever new settings.
_MOST_TRACES = 16


class TraceCache:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._traces: dict[Hashable, Callable[..., Any]] = {}

    def get(
        self, key: Hashable, function: Callable[..., Any], *signature: tf.TensorSpec
    ) -> Callable[..., Any]:
        with self._lock:
            if key not in self._traces:
                if len(self._traces) == _MOST_TRACES:
                    del self._traces[next(iter(self._traces))]
                traced = tf.function(lambda *inputs: function(*inputs), autograph=False)
                self._traces[key] = traced.get_concrete_function(*signature)
            return self._traces[key]
