"""The one loader of the compiled op library."""

import functools
import json
import warnings
from pathlib import Path
from types import ModuleType

import tensorflow as tf

from kerasnmt.runtime import installation

LIBRARY = Path(__file__).with_name("libkerasnmt_ops.so")
BUILD_INFO = installation.BUILD_INFO

_REBUILD = (
    "To build them, install a C++ compiler and run "
    "`pip install --force-reinstall --no-deps --no-cache-dir .` in the kerasnmt source folder."
)


class CompiledOpsUnavailable(ImportError):
    """The op library is missing or does not fit this TensorFlow."""


def build_info() -> dict[str, str]:
    """The `tensorflow` version that the library was compiled for, and its `cuda` targets."""
    if cause := installation.left_out().get("compiled ops"):
        raise CompiledOpsUnavailable(f"kerasnmt's ops could not be built here: {cause}.")
    if not (LIBRARY.exists() and BUILD_INFO.exists()):
        raise CompiledOpsUnavailable(f"kerasnmt was installed without compiled ops. {_REBUILD}")
    return json.loads(BUILD_INFO.read_text())


@functools.cache
def load() -> ModuleType:
    # Loading a library built for another minor version can crash the process, so check first.
    built = build_info()["tensorflow"]
    if built.split(".")[:2] != tf.__version__.split(".")[:2]:
        raise CompiledOpsUnavailable(
            f"kerasnmt's ops were built for TensorFlow {built}, but {tf.__version__} is installed, "
            f"so they need a rebuild. {_REBUILD}"
        )
    try:
        return tf.load_op_library(str(LIBRARY))
    except tf.errors.NotFoundError as error:
        raise CompiledOpsUnavailable(
            f"kerasnmt's ops do not load and need a rebuild ({error.message}). {_REBUILD}"
        ) from error


def has_gpu_kernels() -> bool:
    return "GPU" in load().kerasnmt_kernel_devices(op="KerasnmtTopCandidates").numpy().astype(str)


@functools.cache
def has_vnni() -> bool:
    """Whether this CPU has instructions made for int8 products."""
    with tf.init_scope():
        return bool(load().kerasnmt_cpu_info().has_vnni)


@functools.cache
def loads_or_warns() -> bool:
    try:
        load()
    except CompiledOpsUnavailable as error:
        warnings.warn(f"Using the slower standard ops: {error}", RuntimeWarning, stacklevel=2)
        return False
    return True
