"""The forms in which users hand over ids."""

from typing import Any

import numpy as np
import tensorflow as tf


def is_pair(inputs: Any) -> bool:
    """True for (source, target), as opposed to one batch, which may itself be a list of two."""
    if not isinstance(inputs, tuple | list) or len(inputs) != 2:
        return False
    first = inputs[0]
    if hasattr(first, "shape"):
        return len(first.shape) > 1
    return isinstance(first, tuple | list) and len(first) > 0 and np.ndim(first[0]) > 0


def as_ids(batch: Any, padding: int) -> tf.Tensor:
    """int32 [batch, time] from a padded array, a ragged tensor, or sequences of mixed lengths."""
    if isinstance(batch, tf.RaggedTensor):
        batch = batch.to_tensor(padding)
    elif isinstance(batch, tuple | list):
        batch = pad_sequences(batch, padding)
    ids = tf.cast(batch, tf.int32)
    if ids.shape.rank != 2:
        raise ValueError(f"ids must have shape [batch, time], got {ids.shape}")
    return ids


def pad_sequences(sequences: Any, padding: int) -> np.ndarray:
    if any(np.ndim(sequence) != 1 for sequence in sequences):
        raise ValueError("ids must be a batch: a list of sequences of ids")
    padded = np.full((len(sequences), max(map(len, sequences), default=0)), padding, "int32")
    for row, sequence in zip(padded, sequences, strict=True):
        row[: len(sequence)] = sequence
    return padded
