"""A traced function as the runtime holds it, which can be stored and run without Python's graph.

Rebuilding a graph's Python objects, as `tf.saved_model.load` does, is no quicker than tracing it.
"""

import json
import uuid
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.function_pb2 import FunctionDefLibrary
from tensorflow.core.framework.tensor_pb2 import TensorProto

from kerasnmt.runtime import private
from kerasnmt.runtime.allowed_ops import called_functions, foreign_ops, references
from kerasnmt.runtime.cache.keys import Uncacheable
from kerasnmt.runtime.executor import IN_ORDER, prepare_graph

# Stands in the names of stored functions. Each copy that is loaded has its own in place of it,
# or two models would share kernels, and with them the weights that those have packed.
_OWNER = "5f0c7a1e9b3d48c6a2e4d8b61c9f7035"


class Program:
    """Called eagerly, with arguments like the signature that it was traced for."""

    def __init__(
        self, name: str, captures: Sequence[tf.Tensor], outputs: Any, optimize: bool, executor: str
    ) -> None:
        self._name, self._captures, self._outputs = name, list(captures), outputs
        self._executor = executor
        count = len(tf.nest.flatten(outputs, expand_composites=True))
        # A plain dict of tensors is put together faster without `tf.nest`.
        plain = isinstance(outputs, dict) and all(
            type(x) is tf.TensorSpec for x in outputs.values()
        )
        self._names = sorted(outputs) if plain else []
        self._run = private.function_caller(name, count, optimize, executor)
        self._traced: Any = None  # The runtime has the function for as long as this lives.

    def __call__(self, *arguments: Any) -> Any:
        flat = self._run([*tf.nest.flatten(arguments), *self._captures])
        if self._names:
            return dict(zip(self._names, flat, strict=True))
        return tf.nest.pack_sequence_as(self._outputs, flat, expand_composites=True)

    @classmethod
    def trace(cls, function: Callable[..., Any], signature: Any, optimize: bool) -> "Program":
        """`optimize` is for TensorFlow's graph optimiser, which runs at the first call.

        A graph without it runs in order, if it can.
        """
        outputs, executor = None, ""

        def flat(*inputs: tf.Tensor) -> list[tf.Tensor]:
            nonlocal outputs, executor
            found = function(*tf.nest.pack_sequence_as(signature, inputs))
            outputs = tf.nest.map_structure(tf.type_spec_from_value, found)
            if not optimize and prepare_graph(tf.compat.v1.get_default_graph()):
                executor = IN_ORDER
            return tf.nest.flatten(found, expand_composites=True)

        specs = tf.nest.flatten(signature)
        traced = tf.function(flat, autograph=False).get_concrete_function(*specs)
        program = cls(traced.name.decode(), traced.captured_inputs, outputs, optimize, executor)
        program._traced = traced
        return program

    def parts(self, resources: Sequence[tf.Tensor]) -> dict[str, bytes]:
        """The parts of a cache entry. Of `resources`, such as weights, only indices are stored."""
        places = {id(handle): place for place, handle in enumerate(resources)}
        parts = {
            "functions": _library(self._name).SerializeToString(),
            "outputs": private.serialize_specs(self._outputs),
            "captures": json.dumps([places.get(id(each)) for each in self._captures]).encode(),
            "executor": self._executor.encode(),
        }
        for index, capture in enumerate(self._captures):
            if id(capture) in places:
                continue
            if capture.dtype in (tf.resource, tf.variant):
                raise Uncacheable(capture.dtype)
            parts[str(index)] = tf.make_tensor_proto(capture.numpy()).SerializeToString()
        return parts

    @classmethod
    def from_parts(
        cls, read: Callable[[str], bytes], resources: Sequence[tf.Tensor], optimize: bool
    ) -> "Program":
        stored = read("functions").replace(_OWNER.encode(), uuid.uuid4().hex.encode())
        functions = FunctionDefLibrary.FromString(stored).function
        _check(functions)
        captures = [
            _constant(read(str(index))) if place is None else resources[place]
            for index, place in enumerate(json.loads(read("captures")))
        ]
        outputs = private.parse_specs(read("outputs"))
        executor = IN_ORDER if read("executor") else ""
        program = cls(functions[0].signature.name, captures, outputs, optimize, executor)
        private.register_functions(functions, program)
        return program


def _library(name: str) -> FunctionDefLibrary:
    """That function first, and then all that it calls."""
    main = private.function_def(name)
    called = called_functions(main.node_def, private.function_def)
    library = FunctionDefLibrary(function=[main, *called.values()])
    _check(library.function)
    names = {old: f"kerasnmt_{_OWNER}_{index}" for index, old in enumerate([name, *called])}
    for function in library.function:
        for named in (function.signature, *references(function.node_def)):
            named.name = names[named.name]
    return library


def _check(functions: Sequence[Any]) -> None:
    if foreign := foreign_ops(node for each in functions for node in each.node_def):
        raise Uncacheable(foreign)


def _constant(stored: bytes) -> tf.Tensor:
    return tf.io.parse_tensor(stored, TensorProto.FromString(stored).dtype)
