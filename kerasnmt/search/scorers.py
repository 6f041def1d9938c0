"""Step functions, what they return, and ensembles of them."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from kerasnmt.errors import InputError
from kerasnmt.search.cache import Cache
from kerasnmt.settings.validation import check_number

# (ids int32 [rows, step + 1], step int32 [], cache) -> (logits [rows, vocab], cache[, extras])
StepFn = Callable[[tf.Tensor, tf.Tensor, Cache], tuple[Any, ...]]
# Tensors [rows, ...] that come back along each hypothesis, by name.
Extras = dict[str, tf.Tensor]
# The extra that alignments and the coverage penalty read: float32 [rows, source time].
ATTENTION = "attention"
# The extra that says which of its columns are source tokens. It is not part of the result.
SOURCE_MASK = "source_mask"


@dataclasses.dataclass(frozen=True, eq=False)
class WeightedLogits:
    """Stands in for logits: the weighted sum of several scorers' log-probabilities."""

    logits: tuple[tf.Tensor, ...]  # float32 [rows, vocab] for each scorer
    weights: tuple[float, ...]
    restricted: bool = False  # They are -inf already wherever the search's `OutputIds` say so.
    normalized: bool = False  # They are one scorer's log-probabilities already.


def weighted(values: Sequence[tf.Tensor], weights: Sequence[float]) -> tf.Tensor:
    """The weighted sum of one value for each scorer."""
    # A weight of 0 times -inf would be NaN.
    return tf.add_n([each * weight for each, weight in zip(values, weights, strict=True) if weight])


class StepOutput(NamedTuple):
    mixture: WeightedLogits
    cache: Cache
    extras: Extras

    @classmethod
    def read(cls, returned: Any) -> "StepOutput":
        if not isinstance(returned, tuple | list) or len(returned) not in (2, 3):
            raise InputError("a step function returns (logits, cache) or (logits, cache, extras)")
        logits, cache = returned[:2]
        extras = returned[2] if len(returned) == 3 else {}
        if not isinstance(extras, dict):
            raise InputError(f"extras must be a dict of tensors, got {type(extras).__name__}")
        if isinstance(logits, WeightedLogits):
            return cls(logits, cache, extras)
        logits = tf.cast(logits, tf.float32)
        if logits.shape.rank not in (None, 2):
            raise InputError(f"the logits must have shape [rows, vocab], got {logits.shape}")
        return cls(WeightedLogits((tf.ensure_shape(logits, [None, None]),), (1.0,)), cache, extras)


def ensemble_weights(weights: Sequence[float] | None, scorers: int) -> tuple[float, ...]:
    """Checks the weights. By default they are equal and add up to 1."""
    if not scorers:
        raise InputError("an ensemble needs at least one member")
    if weights is None:
        return (1 / scorers,) * scorers
    if len(weights) != scorers:
        raise InputError(f"got {len(weights)} weights for {scorers} models")
    for weight in weights:
        check_number("each weight", weight, 0)
    if not any(weights):
        raise InputError("at least one weight must be above 0")
    return tuple(map(float, weights))


def ensemble_step(step_fns: Sequence[StepFn], weights: Sequence[float] | None = None) -> StepFn:
    """One step function whose log-probabilities are the weighted sum of the others'.

    Its cache is a list with one cache for each. `attention` is averaged, by weight, over those
    that return it. Of any other extra that several return, the first is kept.
    """
    checked = ensemble_weights(weights, len(step_fns))

    def step_fn(ids: tf.Tensor, step: tf.Tensor, caches: Sequence[Cache]) -> tuple[Any, ...]:
        if not isinstance(caches, list | tuple) or len(caches) != len(step_fns):
            raise InputError(f"the cache must be a list of {len(step_fns)}, one for each scorer")
        pairs = zip(step_fns, caches, strict=True)
        outputs = [StepOutput.read(member(ids, step, cache)) for member, cache in pairs]
        mixtures = [output.mixture for output in outputs]
        mixture = WeightedLogits(
            _of_one_vocabulary([logits for each in mixtures for logits in each.logits]),
            tuple(w * own for w, m in zip(checked, mixtures, strict=True) for own in m.weights),
        )
        extras = _merge_extras([output.extras for output in outputs], checked)
        return mixture, [output.cache for output in outputs], extras

    return step_fn


def _of_one_vocabulary(logits: list[tf.Tensor]) -> tuple[tf.Tensor, ...]:
    message = "the scorers of an ensemble must have the same vocabulary"
    sizes = {each.shape[1] for each in logits} - {None}
    if len(sizes) > 1:
        raise InputError(f"{message}, got sizes {sorted(sizes)}")
    first = tf.shape(logits[0])
    checks = [tf.Assert(tf.reduce_all(tf.shape(x) == first), [message]) for x in logits[1:]]
    with tf.control_dependencies(checks):
        return tuple(map(tf.identity, logits))


def _merge_extras(extras: list[Extras], weights: Sequence[float]) -> Extras:
    merged = {name: value for each in reversed(extras) for name, value in each.items()}
    attending = [(e[ATTENTION], w) for e, w in zip(extras, weights, strict=True) if ATTENTION in e]
    if total := math.fsum(weight for _, weight in attending):
        merged[ATTENTION] = sum(tf.cast(each, tf.float32) * (w / total) for each, w in attending)
    return merged
