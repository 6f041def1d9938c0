"""Picks the kernels for inference."""

import keras
import tensorflow as tf

from kerasnmt.checks import check_choice
from kerasnmt.ops import library
from kerasnmt.ops.cached_attention import CachedAttention
from kerasnmt.ops.compiled_kernels import CompiledKernels
from kerasnmt.ops.kernels import Kernels
from kerasnmt.ops.standard_kernels import StandardKernels

PRECISIONS = ("float32", "bfloat16", "int8")


class GpuKernels(CachedAttention, StandardKernels):
    """The compiled attention, with dense layers on TensorFlow's own matrix product."""


def inference_kernels(ops: str, policy: keras.DTypePolicy, precision: str = "float32") -> Kernels:
    check_choice("precision", precision, PRECISIONS)
    if precision == "float32":
        if ops == "compiled" and tf.config.get_visible_devices("GPU") and library.has_gpu_kernels():
            return GpuKernels(policy.compute_dtype)
        packs = policy.variable_dtype == "float32" and library.use_compiled(ops)
        return CompiledKernels(precision) if packs else StandardKernels(policy.compute_dtype)
    if ops == "standard":
        raise ValueError(f"precision {precision} needs the compiled ops, not the standard ones")
    if policy.variable_dtype != "float32":
        raise ValueError(f"precision {precision} needs float32 weights, got {policy.name}")
    return CompiledKernels(precision)
