"""The search loop."""

import dataclasses
import math
from typing import NamedTuple

import tensorflow as tf

from kerasnmt.errors import InputError
from kerasnmt.ops import advance_beams
from kerasnmt.ops.advance_beams import Results, ScoredCandidates, Survivors
from kerasnmt.ops.choice import resolve
from kerasnmt.ops.top_candidates import Candidates
from kerasnmt.search import cache as caches
from kerasnmt.search.backpointers import Backpointers, UnexpectedRecords
from kerasnmt.search.cache import Cache
from kerasnmt.search.choices import Choices
from kerasnmt.search.loop import growing, run_loop
from kerasnmt.search.plan import SearchInputs, plan_stages
from kerasnmt.search.scorers import SOURCE_MASK, Extras, StepFn, StepOutput, WeightedLogits
from kerasnmt.search.scoring import LengthScoring
from kerasnmt.search.stage import Beams, Move, SearchResult, Stage, Step, is_end
from kerasnmt.settings.declaring import arrays_of
from kerasnmt.settings.search import SearchSettings


class SearchState(NamedTuple):
    step: tf.Tensor  # int32 []
    beams: Beams
    results: Results
    backpointers: Backpointers
    cache: Cache
    stages: list[Cache]  # each stage's own state


class BeamSearch:
    """One search over one batch."""

    def __init__(
        self,
        settings: SearchSettings,
        step_fn: StepFn,
        initial_ids: tf.Tensor,
        inputs: SearchInputs,
    ) -> None:
        self._structure = structure = settings.structure
        values = inputs.values or tf.nest.map_structure(tf.constant, arrays_of(settings))
        self._step_fn, self._inputs, self._batch = step_fn, inputs, tf.size(initial_ids)
        self._initial_ids = initial_ids[:, None]
        limits = tf.fill([self._batch], values["max_decode_length"])
        if inputs.max_lengths is not None:
            limits = tf.minimum(limits, tf.maximum(tf.cast(inputs.max_lengths, tf.int32), 1))
        self._stages = list(plan_stages(structure, values, inputs, limits))
        gains = [each.largest_gain for each in self._stages if each.largest_gain is not None]
        self._scoring = LengthScoring(values, limits, gains)
        self._min_length = values["min_decode_length"]
        columns = tf.identity if inputs.output_ids is None else inputs.output_ids.columns
        ends = tf.constant([[[-1] * len(structure.ends)], [structure.ends]], tf.int64)
        always = tf.tile(values["banned_ids"][None, None], [2, 1, 1])
        # [2, 1, n]: once a hypothesis is long enough to end, and before.
        self._banned = columns(tf.concat([always, ends], axis=2))
        self._runtime = inputs.runtime or resolve(settings.ops)
        self._compiled = self._runtime.compiled
        self._advance_beams = advance_beams.compiled if self._compiled else advance_beams.standard

    def run(self, cache: Cache, padding: int) -> SearchResult:
        start = self._start(cache)
        # A loop that is not taken apart cannot span devices.
        in_order = self._compiled and not self._runtime.on_gpu
        try:
            state = run_loop(_goes_on, self._advance, start, in_order)
        except UnexpectedRecords as unexpected:
            start = start._replace(backpointers=start.backpointers.expecting(unexpected.specs))
            state = run_loop(_goes_on, self._advance, start, in_order)
        scores, nodes, finished = state.results
        result = {**state.backpointers.read(nodes, padding), "scores": scores, "finished": finished}
        for stage in self._stages:
            result = stage.finish(result)
        return result

    def _start(self, cache: Cache) -> SearchState:
        batch, samples = self._batch, self._structure.samples
        # The beams start out identical, so only one may offer candidates unless each draws its own.
        beam = 1 if self._inputs.any_rows and not samples else self._structure.beams
        log_probs = tf.tile([[0.0] + [0.0 if samples else -math.inf] * (beam - 1)], [batch, 1])
        own = [stage.start(batch) for stage in self._stages]
        ids, cache, own = caches.repeat((self._initial_ids, cache, own), batch, beam)
        beams = Beams(
            batch_indices=tf.range(tf.cast(batch, tf.int64)),
            log_probs=log_probs if beam == self._structure.beams else growing(log_probs),
            nodes=tf.zeros([batch * beam], tf.int64),
            ids=growing(ids),
        )
        slots = [batch, self._structure.slots]
        results = Results(
            tf.fill(slots, -math.inf), tf.zeros(slots, tf.int64), tf.zeros(slots, tf.bool)
        )
        specs = dict(self._inputs.extras)
        for stage in self._stages:
            specs |= stage.record_specs()
        backpointers = Backpointers.start().expecting(specs)
        return SearchState(tf.constant(0), beams, results, backpointers, cache, own)

    def _advance(self, state: SearchState) -> SearchState:
        stages = list(zip(self._stages, state.stages, strict=True))
        step, cache = self._run_model(state, stages)
        for stage, own in stages:
            step = dataclasses.replace(step, choices=stage.restrict(step, own))
        found = step.choices.best(self._structure.candidates)
        for stage, own in stages:
            found = stage.choose(step, own, found)
        scored = self._judge(state, found)
        for stage, own in stages:
            scored = stage.judge(step, own, found, scored)
        results, survivors = self._advance_beams(scored, state.results, self._structure.beams)
        for stage, own in stages:
            survivors = stage.prune(step, own, survivors)
        backpointers, move = _move(state, found, survivors, _records(step, stages, found))
        followed = [stage.follow(step, own, move) for stage, own in stages]
        cache = move.reorder(cache)
        return SearchState(state.step + 1, move.beams, results, backpointers, cache, followed)

    def _run_model(
        self, state: SearchState, stages: list[tuple[Stage, Cache]]
    ) -> tuple[Step, Cache]:
        beams, ids = state.beams, state.beams.ids
        for stage, own in stages:
            ids = stage.begin(state.step, beams, own, ids)
        mixture, cache, extras = StepOutput.read(self._step_fn(ids, state.step, state.cache))
        return Step(state.step, beams, state.results, extras, self._choices(state, mixture)), cache

    def _choices(self, state: SearchState, mixture: WeightedLogits) -> Choices:
        output_ids = self._inputs.output_ids
        if output_ids is not None and not mixture.restricted:
            sentences = state.beams.batch_indices
            logits = (output_ids.restrict(each, sentences) for each in mixture.logits)
            mixture = WeightedLogits(tuple(logits), mixture.weights)
        banned = tf.gather(self._banned, tf.cast(state.step < self._min_length, tf.int32))
        return Choices.start(mixture, state.beams.log_probs, banned, output_ids, self._compiled)

    def _judge(self, state: SearchState, found: Candidates) -> ScoredCandidates:
        length, batch_indices = state.step + 1, state.beams.batch_indices
        return ScoredCandidates(
            log_probs=found.log_probs,
            scores=self._scoring.scores(found.log_probs, length),
            bounds=self._scoring.bounds(found.log_probs, length, batch_indices),
            ends=is_end(found.tokens, self._structure.ends),
            at_limit=tf.gather(self._scoring.limits, batch_indices) <= length,
            batch_indices=batch_indices,
            first_node=state.backpointers.size,
        )


def _goes_on(state: SearchState) -> tf.Tensor:
    return tf.size(state.beams.batch_indices) > 0


def _records(step: Step, stages: list[tuple[Stage, Cache]], found: Candidates) -> Extras:
    """What is kept of each candidate: the step function's extras and the stages' own."""
    extras = {name: value for name, value in step.extras.items() if name != SOURCE_MASK}
    records = {name: tf.gather(value, found.rows) for name, value in extras.items()}
    added = [item for stage, own in stages for item in stage.record(step, own, found).items()]
    if taken := records.keys() & {"ids", "lengths", "scores", "finished", *dict(added)}:
        raise InputError(f"an extra cannot be called {min(taken)!r}, which the result already has")
    return records | dict(added)


def _move(
    state: SearchState, found: Candidates, survivors: Survivors, records: Extras
) -> tuple[Backpointers, Move]:
    """Records the candidates, and makes the next step's beams of the survivors."""
    tokens, rows = tf.reshape(found.tokens, [-1]), tf.reshape(found.rows, [-1])
    backpointers = state.backpointers.extend(
        state.step, tokens, tf.gather(state.beams.nodes, rows), records
    )
    chosen = tf.reshape(survivors.chosen, [-1])
    parents = tf.gather(rows, chosen)
    latest = tf.cast(tf.expand_dims(tf.gather(tokens, chosen), 1), tf.int32)
    beams = Beams(
        batch_indices=tf.gather(state.beams.batch_indices, survivors.kept),
        log_probs=survivors.log_probs,
        nodes=chosen + tf.cast(state.backpointers.size, tf.int64),
        ids=tf.concat([tf.gather(state.beams.ids, parents), latest], axis=1),
    )
    batch_shrank = tf.size(survivors.kept) < tf.size(state.beams.batch_indices)
    return backpointers, Move(found, beams, chosen, parents, survivors.kept, batch_shrank)
