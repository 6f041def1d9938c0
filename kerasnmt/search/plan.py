"""Decides which stages a search has."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from kerasnmt.ops.kernels import Sifting
from kerasnmt.search import rules
from kerasnmt.search.constraints import Phrases, RequiredPhrases
from kerasnmt.search.guidance import NARROWEST_BEAM, Guidance, Guides, NarrowBeam
from kerasnmt.search.hooks import HookCalls, HookStage, SearchHooks
from kerasnmt.search.output_ids import OutputIds
from kerasnmt.search.sampling import Sampling
from kerasnmt.search.stage import Stage, Values, padded_ids
from kerasnmt.settings.declaring import Role, arrays_of, declarations
from kerasnmt.settings.runtime import Runtime
from kerasnmt.settings.search import SearchSettings, SearchStructure


@dataclasses.dataclass(frozen=True, eq=False)
class SearchInputs:
    """What belongs to one call rather than to the layer. docs/search.md describes each."""

    max_lengths: Any = None  # [batch], each at most `max_decode_length`
    prefixes: Any = None  # the ids that each hypothesis must start with: ragged, or padded with -1
    phrases: Any = None  # the id sequences that each sentence must contain
    guides: Guides | None = None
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
    if "word_reward" in values or "token_bias" in values:
        yield rules.Rewards(values, structure.ends)
    if "banned_sequences" in values:
        yield rules.BannedSequences(values["banned_sequences"])
    if "no_repeat_ngram" in values:
        yield rules.NoRepeatedNgram(values["no_repeat_ngram"])
    if "coverage_penalty" in values:
        yield rules.Coverage(values["coverage_penalty"])
    if inputs.hooks is not None:
        yield HookStage(HookCalls.of(inputs.hooks), structure, _sources(inputs, batch))
    if inputs.guides is not None:
        yield Guidance(inputs.guides)
        if inputs.any_rows and structure.beams > NARROWEST_BEAM:
            yield NarrowBeam(inputs.guides, structure.beams)
    if structure.samples:
        yield Sampling(values, structure.beams, _sources(inputs, batch))
    if inputs.phrases is not None:
        phrases = Phrases.of(inputs.phrases)
        phrases = phrases._replace(tokens=_one_each("phrases", phrases.tokens, batch))
        yield RequiredPhrases(phrases, structure, limits)
    if inputs.prefixes is not None:
        yield rules.ForcedPrefix(_one_each("prefixes", padded_ids(inputs.prefixes, 2), batch))
    if inputs.explain:
        yield rules.Explanation()
    if inputs.wanted is not None and structure.slots > 1:
        wanted = _one_each("wanted", tf.cast(inputs.wanted, tf.int32), batch)
        yield rules.FewerResults(wanted, structure.slots)


def plan_sifting(settings: SearchSettings, inputs: SearchInputs) -> Sifting | None:
    """None if a stage could favour or read any token, however unlikely."""
    values, structure = inputs.values or arrays_of(settings), settings.structure
    declared = declarations(SearchSettings).values()
    ruled = any(each.role is Role.RULE and each.name in values for each in declared)
    if ruled or any(each is not None for each in (inputs.hooks, inputs.guides, inputs.output_ids)):
        return None
    wanted = [] if inputs.prefixes is None else [padded_ids(inputs.prefixes, 2)]
    wanted += [] if inputs.phrases is None else [Phrases.of(inputs.phrases).tokens]
    # Each ban may take one of the best away.
    ranked = structure.candidates + len(structure.ends) + tf.size(values["banned_ids"])
    return Sifting(ranked, wanted)


def _sources(inputs: SearchInputs, batch: tf.Tensor) -> tf.Tensor:
    if inputs.sources is None:
        return tf.strings.as_string(tf.range(batch))
    return _one_each("sources", tf.convert_to_tensor(inputs.sources, tf.string), batch)


def _one_each(name: str, values: tf.Tensor, batch: tf.Tensor) -> tf.Tensor:
    message = f"{name} must have one row for each sentence"
    with tf.control_dependencies([tf.debugging.assert_equal(tf.shape(values)[0], batch, message)]):
        return tf.identity(values)
