"""Picks the kernels for inference."""

import keras

from kerasnmt.ops.kernels import Kernels
from kerasnmt.ops.standard_kernels import StandardKernels

PRECISIONS = ("float32", "bfloat16", "int8")


def inference_kernels(ops: str, policy: keras.DTypePolicy, precision: str = "float32") -> Kernels:
    return StandardKernels(policy.compute_dtype)
