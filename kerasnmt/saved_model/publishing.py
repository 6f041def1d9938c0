"""Writes a SavedModel, checks it, and only then lets a watching server see it."""

import errno
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from kerasnmt.errors import InputError
from kerasnmt.io.lines import FilePath
from kerasnmt.io.scratch import scratch_folder
from kerasnmt.runtime.installation import without_collecting
from kerasnmt.saved_model import stock_ops, warmup

DEFAULT_SIGNATURE = "serving_default"
GRAPH = "saved_model.pb"
# What the graph cannot say of itself, such as its languages. The model server ignores it.
FACTS = "assets.extra/kerasnmt.json"


class ServingFunction(NamedTuple):
    """One signature. `example` has a batch for each input, in the order that `function` takes."""

    function: Callable[..., dict[str, tf.Tensor]]
    example: Mapping[str, np.ndarray]

    def traced(self) -> Any:
        def serve(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
            # JSON has no infinity.
            return {
                key: tf.maximum(value, value.dtype.min) if value.dtype.is_floating else value
                for key, value in self.function(*inputs).items()
            }

        specs = [
            tf.TensorSpec([None] * batch.ndim, tf.as_dtype(batch.dtype), name)
            for name, batch in self.example.items()
        ]
        return tf.function(serve, input_signature=specs, autograph=False).get_concrete_function()


def publish(
    folder: FilePath,
    endpoints: Mapping[str, ServingFunction],
    resources: Sequence[tf.Module],
    ops: str,
    facts: Mapping[str, str] | None = None,
) -> Path:
    """Returns the folder of the new version."""
    if "://" in os.fspath(folder):
        raise InputError(f"cannot export to {folder}: export to a local folder, then upload it")
    base = Path(folder)
    if (base / GRAPH).exists():
        raise InputError(f"{base} is one version of an export; give the folder that holds versions")
    with without_collecting():
        signatures = {name: endpoint.traced() for name, endpoint in endpoints.items()}
    base.mkdir(parents=True, exist_ok=True)
    # The server ignores folders whose names are not numbers.
    with scratch_folder(base) as partial, without_collecting():
        version = Path(partial, "version")
        _save(version, signatures, resources)
        if ops == "standard":
            stock_ops.check(version / GRAPH)
        warmup.write(version, {name: endpoint.example for name, endpoint in endpoints.items()})
        (version / FACTS).write_text(json.dumps(facts or {}))
        _try_out(version, endpoints)
        _flush(version)
        return _claim_number(base, version)


def _save(version: Path, signatures: Mapping[str, Any], resources: Sequence[tf.Module]) -> None:
    # Holding only the variables that the graphs read leaves out any optimizer's.
    root = tf.Module()
    root.resources = list(resources)
    root.weights = list({id(v): v for each in signatures.values() for v in each.variables}.values())
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, str(version), signatures, options)


def _try_out(version: Path, endpoints: Mapping[str, ServingFunction]) -> None:
    """Loads it as the server does, but for the optimiser, which takes as long as all the rest."""
    config = session_config(optimize=False)
    with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
        signatures = _load(session, version).signature_def
        signature, example = signatures[DEFAULT_SIGNATURE], endpoints[DEFAULT_SIGNATURE].example
        feeds = {signature.inputs[name].name: batch for name, batch in example.items()}
        session.run([output.name for output in signature.outputs.values()], feeds)


def session_config(optimize: bool) -> tf.compat.v1.ConfigProto:
    """For a session that runs an export, with or without TensorFlow's graph optimiser."""
    config = tf.compat.v1.ConfigProto(
        allow_soft_placement=True,
        intra_op_parallelism_threads=tf.config.threading.get_intra_op_parallelism_threads(),
        inter_op_parallelism_threads=tf.config.threading.get_inter_op_parallelism_threads(),
    )
    # A session does not look at the process's own switch.
    if not optimize or tf.config.optimizer.get_experimental_options().get("disable_meta_optimizer"):
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        # A function that is called, and not inlined, would be optimised all the same.
        options = config.graph_options.optimizer_options
        options.opt_level, options.do_function_inlining = options.L0, True
        # Or each signature would be inlined for a request to any.
        config.graph_options.place_pruned_graph = True
    return config


def _load(session: tf.compat.v1.Session, version: Path) -> Any:
    """Without the warning that this loader is deprecated, which users can do nothing about."""
    logger = tf.get_logger()
    level = logger.level
    logger.setLevel("ERROR")
    try:
        return tf.compat.v1.saved_model.load(session, ["serve"], str(version))
    finally:
        logger.setLevel(level)


def _flush(version: Path) -> None:
    for path in (*version.rglob("*"), version):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _claim_number(base: Path, version: Path) -> Path:
    while True:
        taken = [int(path.name) for path in base.iterdir() if path.name.isdecimal()]
        try:
            return version.rename(base / str(max(taken, default=0) + 1))
        except OSError as error:
            # Another export took the number first.
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise
