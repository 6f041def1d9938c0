"""Opens a SavedModel, which is a program, so that it can compute and do nothing else.

Only what its signatures need is kept. That leaves out the part that saves, which writes files.
"""

import json
import os
import re
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from kerasnmt.errors import InputError
from kerasnmt.ops import library
from kerasnmt.runtime import allowed_ops, private
from kerasnmt.saved_model.publishing import FACTS, GRAPH, session_config

_START = "__saved_model_init_op"
_RESTORE = "RestoreV2"
_OPTIONS = ("config", "config_proto", "executor_type")


def newest_version(path: Path) -> Path | None:
    """The newest version in a folder of versions, or `path` if it is one, or else None."""
    if (path / GRAPH).is_file():
        return path
    versions = [each.parent for each in path.glob(f"*/{GRAPH}") if each.parent.name.isdecimal()]
    return max(versions, key=lambda each: int(each.name), default=None)


class Signatures:
    """The signatures of one version of an export. Several threads may run them at once."""

    def __init__(self, version: Path) -> None:
        try:
            (stored,) = SavedModel.FromString((version / GRAPH).read_bytes()).meta_graphs
            self._signatures = dict(stored.signature_def)
            start = self._signatures.pop(_START).outputs[_START].name
            saver, weights = (
                stored.saver_def,
                os.fsencode(version.absolute() / "variables/variables"),
            )
            needed = [start, saver.restore_op_name, saver.filename_tensor_name, *self._tensors()]
            graph = _part_of(stored.graph_def, needed)
            self.facts = _facts(version)
        except (DecodeError, KeyError, ValueError) as error:
            raise InputError(f"{version} is damaged, or is no export of kerasnmt") from error
        compiled = _confine(graph, weights, version)
        try:
            self._session = _session(graph, optimize=not compiled)
            self._session.run(saver.restore_op_name, {saver.filename_tensor_name: weights})
            self._session.run(start)
        except (tf.errors.OpError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{version} is damaged: {_cause(error)}") from error

    def inputs(self, signature: str) -> set[str]:
        """The names of a signature's inputs; none if there is no such signature."""
        return set(self._signatures[signature].inputs if signature in self._signatures else ())

    def outputs(self, signature: str) -> dict[str, tf.TensorShape]:
        named = self._signatures[signature].outputs
        return {name: tf.TensorShape(each.tensor_shape) for name, each in named.items()}

    def run(self, signature: str, inputs: Mapping[str, Any]) -> dict[str, np.ndarray]:
        own = self._signatures[signature]
        feeds = {own.inputs[name].name: batch for name, batch in inputs.items()}
        return self._session.run({name: each.name for name, each in own.outputs.items()}, feeds)

    def _tensors(self) -> list[str]:
        sides = (side for each in self._signatures.values() for side in (each.inputs, each.outputs))
        return [tensor.name for side in sides for tensor in side.values()]


def _facts(version: Path) -> dict[str, str]:
    facts = json.loads((version / FACTS).read_bytes()) if (version / FACTS).exists() else {}
    if not (isinstance(facts, dict) and all(isinstance(each, str) for each in facts.values())):
        raise InputError(f"{FACTS} must hold strings")
    return facts


def _part_of(graph: Any, wanted: Sequence[str]) -> Any:
    """A new `GraphDef` with those tensors and ops, and all that they need."""
    nodes, kept, waiting = {node.name: node for node in graph.node}, {}, list(wanted)
    while waiting:
        if (name := waiting.pop().removeprefix("^").partition(":")[0]) not in kept:
            kept[name] = nodes[name]
            waiting += nodes[name].input
    functions = {each.signature.name: each for each in graph.library.function}
    # This also refuses an op that is called as if it were a function.
    called = allowed_ops.called_functions(kept.values(), functions.__getitem__)
    return tf.compat.v1.GraphDef(
        node=kept.values(), library={"function": called.values()}, versions=graph.versions
    )


def _confine(graph: Any, weights: bytes, version: Path) -> bool:
    """Refuses what could do more than compute. Returns whether it has the compiled ops."""
    functions = graph.library.function
    nodes = [*graph.node, *(node for each in functions for node in each.node_def)]
    if foreign := allowed_ops.foreign_ops(nodes, [*allowed_ops.RANDOM, _RESTORE]):
        listed = ", ".join(map(ascii, foreign))
        raise InputError(f"{version} is not run, because no export has the ops {listed}")
    for node in nodes:
        if not re.fullmatch(r"/device:[CG]PU:(\d+|\*)", node.device):
            node.device = ""
    arguments = [argument for each in functions for argument in each.arg_attr.values()]
    for part in (*nodes, *functions, *arguments, *allowed_ops.references(nodes)):
        for name in list(part.attr):
            # These could hand a part to a compiler, another kernel or the optimiser's plug-ins.
            if name in _OPTIONS or (name.startswith("_") and name not in private.GRAPH_ATTRIBUTES):
                del part.attr[name]
    _restore_only_from(weights, graph.node, "")
    for function in functions:
        _restore_only_from(weights, function.node_def, ":output:0")
    if compiled := any(node.op.startswith(allowed_ops.OUR_PREFIX) for node in nodes):
        library.load()
    return compiled


def _restore_only_from(weights: bytes, nodes: Any, output: str) -> None:
    """The one op that reads files is given their name here, whatever the graph would give it."""
    for node in [each for each in nodes if each.op == _RESTORE]:
        name = f"weights_{uuid.uuid4().hex}"
        path = nodes.add(name=name, op="Const")
        path.attr["dtype"].type = tf.string.as_datatype_enum
        path.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(weights))
        node.input[:1] = [name + output]


def _session(graph: Any, optimize: bool) -> tf.compat.v1.Session:
    with tf.Graph().as_default():
        tf.graph_util.import_graph_def(graph, name="")
        return tf.compat.v1.Session(config=session_config(optimize))


def _cause(error: Exception) -> str:
    """The first line of the error, without the Python stack that TensorFlow adds."""
    original = getattr(error.__context__, "message", None) or str(error)
    return ascii(original.strip().partition("\n")[0][:200])[1:-1]
