"""Dropout as the network uses it."""

import keras
import tensorflow as tf

from kerasnmt.ops.kernels import Kernels
from kerasnmt.ops.training_kernels import TrainingKernels

Dropout = keras.layers.Dropout


def drop(
    layer: keras.layers.Dropout, x: tf.Tensor, kernels: Kernels, residual: tf.Tensor | None = None
) -> tf.Tensor:
    """dropout(x) + residual. Inside `fit` the kernels do it faster than the layer."""
    if isinstance(kernels, TrainingKernels):
        return kernels.drop(x, layer.rate, residual)
    x = layer(x, training=True)
    return x if residual is None else x + residual
