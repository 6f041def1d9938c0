"""Decides which stages a search has."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from kerasnmt.search import rules
from kerasnmt.search.constraints import Phrases, RequiredPhrases
from kerasnmt.search.hooks import HookCalls, HookStage, SearchHooks
from kerasnmt.search.output_ids import OutputIds
from kerasnmt.search.sampling import Sampling
from kerasnmt.search.stage import Stage, Values
from kerasnmt.settings.runtime import Runtime
from kerasnmt.settings.search import SearchStructure


@dataclasses.dataclass(frozen=True, eq=False)
class SearchInputs:
    """What belongs to one call rather than to the layer. docs/search.md describes each."""

    max_lengths: Any = None  # [batch], each at most `max_decode_length`
    prefixes: Any = None  # the ids that each hypothesis must start with: ragged, or padded with -1
    phrases: Any = None  # the id sequences that each sentence must contain
    output_ids: OutputIds | None = None
    explain: bool = False
    hooks: SearchHooks | HookCalls | None = None
    sources: Any = None  # string [batch]; identifies an input to hooks and to seeded sampling
    wanted: Any = None  # int32 [batch]: only so many of a sentence's slots need be its best
    values: Values | None = None  # `arrays_of` other settings of the same structure, as tensors
    runtime: Runtime | None = None  # in place of the layer's `ops`
    # One row's part of each of the step function's extras. It spares the loop a second trace.
    extras: dict[str, tf.TensorSpec] = dataclasses.field(default_factory=dict)
    # The step function takes any number of rows for a sentence, so the first step needs only one.
    any_rows: bool = False


def plan_stages(
    structure: SearchStructure, values: Values, inputs: SearchInputs, limits: tf.Tensor
) -> Iterator[Stage]:
    """In order: a later stage sees the rules, and may replace the candidates, of an earlier one."""
    batch = tf.size(limits)
    yield from rules.switched_on(values, structure)
    if inputs.hooks is not None:
        yield HookStage(HookCalls.of(inputs.hooks), structure, _sources(inputs, batch))
    if structure.samples:
        yield Sampling(values, structure.beams, _sources(inputs, batch))
    if inputs.phrases is not None:
        phrases = Phrases.of(inputs.phrases)
        phrases = phrases._replace(tokens=_one_each("phrases", phrases.tokens, batch))
        yield RequiredPhrases(phrases, structure, limits)
    if inputs.prefixes is not None:
        yield rules.ForcedPrefix(_one_each("prefixes", padded_ids(inputs.prefixes), batch))
    if inputs.explain:
        yield rules.Explanation()
    if inputs.wanted is not None and structure.slots > 1:
        wanted = _one_each("wanted", tf.cast(inputs.wanted, tf.int32), batch)
        yield rules.FewerResults(wanted, structure.slots)


def padded_ids(ids: Any) -> tf.Tensor:
    """int64 [batch, time], padded with -1, from lists of mixed lengths or a tensor."""
    if isinstance(ids, list | tuple):
        ids = tf.ragged.constant(ids, tf.int64, ragged_rank=1)
    dense = ids.to_tensor(-1) if isinstance(ids, tf.RaggedTensor) else ids
    return tf.ensure_shape(tf.cast(dense, tf.int64), [None, None])


def _sources(inputs: SearchInputs, batch: tf.Tensor) -> tf.Tensor:
    if inputs.sources is None:
        return tf.strings.as_string(tf.range(batch))
    return _one_each("sources", tf.convert_to_tensor(inputs.sources, tf.string), batch)


def _one_each(name: str, values: tf.Tensor, batch: tf.Tensor) -> tf.Tensor:
    message = f"{name} must have one row for each sentence"
    with tf.control_dependencies([tf.debugging.assert_equal(tf.shape(values)[0], batch, message)]):
        return tf.identity(values)
