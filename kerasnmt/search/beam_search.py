"""The search loop."""

import math
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from kerasnmt.ops import advance_beams, library, top_candidates
from kerasnmt.ops.advance_beams import Results, Survivors, Verdicts
from kerasnmt.ops.top_candidates import Candidates, Extensions
from kerasnmt.search import cache as caches
from kerasnmt.search.cache import Cache
from kerasnmt.search.loop import run_loop
from kerasnmt.search.settings import SearchSettings
from kerasnmt.search.trail import Trail

# (ids int32 [rows, step + 1], step int32 [], cache) -> (logits [rows, vocab], cache)
StepFn = Callable[[tf.Tensor, tf.Tensor, Cache], tuple[tf.Tensor, Cache]]
SearchResult = dict[str, tf.Tensor]


class Beams(NamedTuple):
    """The live hypotheses of the sentences still in the batch; rows = sentences * beam."""

    origins: tf.Tensor  # int64 [sentences], each sentence's place in the original batch
    log_probs: tf.Tensor  # float32 [sentences, beam], best first; -inf for a dead beam
    nodes: tf.Tensor  # int64 [rows], the last node of each in the trail
    generated: tf.Tensor  # int64 [rows, step]


class SearchState(NamedTuple):
    step: tf.Tensor  # int32 []
    beams: Beams
    results: Results
    trail: Trail
    cache: Cache


class BeamSearch:
    """One search over one batch."""

    def __init__(
        self, settings: SearchSettings, step_fn: StepFn, initial_ids: tf.Tensor, limits: tf.Tensor
    ) -> None:
        self._settings = settings
        self._step_fn = step_fn
        self._limits = limits  # int32 [batch], the longest hypothesis allowed
        self._initial_ids = tf.tile(initial_ids[:, None], [1, settings.beam_size])
        # Extending a beam only lowers its log-probability, so the largest penalty bounds its score.
        self._largest_penalties = self._length_penalty(limits)[:, None]
        compiled = library.use_compiled(settings.ops)
        self._top_candidates = top_candidates.compiled if compiled else top_candidates.standard
        self._advance_beams = advance_beams.compiled if compiled else advance_beams.standard

    def run(self, cache: Cache, padding: int) -> SearchResult:
        state = run_loop(lambda s: tf.size(s.beams.origins) > 0, self._advance, self._start(cache))
        scores, nodes, finished = state.results
        ids, lengths = state.trail.read(nodes, padding)
        return {"ids": ids, "lengths": lengths, "scores": scores, "finished": finished}

    def _start(self, cache: Cache) -> SearchState:
        batch, beam = tf.size(self._limits), self._settings.beam_size
        beams = Beams(
            origins=tf.range(tf.cast(batch, tf.int64)),
            # The beams start out identical, so only one of them may offer candidates.
            log_probs=tf.tile([[0.0] + [-math.inf] * (beam - 1)], [batch, 1]),
            nodes=tf.zeros([batch * beam], tf.int64),
            generated=tf.zeros([batch * beam, 0], tf.int64),
        )
        slots = [batch, self._settings.n_best]
        results = Results(
            tf.fill(slots, -math.inf), tf.zeros(slots, tf.int64), tf.zeros(slots, tf.bool)
        )
        cache = caches.repeat(cache, batch, beam)
        return SearchState(tf.constant(0), beams, results, Trail.start(), cache)

    def _advance(self, state: SearchState) -> SearchState:
        logits, cache = self._step_fn(self._ids(state.beams), state.step, state.cache)
        found = self._top_candidates(self._extensions(state, logits), self._settings.candidates)
        results, survivors = self._advance_beams(
            self._judge(state, found), state.results, self._settings.beam_size
        )
        tokens, rows = tf.reshape(found.tokens, [-1]), tf.reshape(found.rows, [-1])
        trail = state.trail.extend(state.step, tokens, tf.gather(state.beams.nodes, rows))
        beams, parents = _follow_survivors(state, survivors, tokens, rows)
        any_left = tf.size(survivors.kept) < tf.size(state.beams.origins)
        cache = caches.reorder(cache, parents, survivors.kept, any_left)
        return SearchState(state.step + 1, beams, results, trail, cache)

    def _ids(self, beams: Beams) -> tf.Tensor:
        initial = tf.reshape(tf.gather(self._initial_ids, beams.origins), [-1, 1])
        return tf.concat([initial, tf.cast(beams.generated, tf.int32)], axis=1)

    def _extensions(self, state: SearchState, logits: tf.Tensor) -> Extensions:
        settings = self._settings
        logits = tf.cast(logits, tf.float32)
        if logits.shape.rank not in (None, 2):
            raise ValueError(f"the logits must have shape [rows, vocab], got {logits.shape}")
        allowed, barred = (
            tf.constant([[*settings.banned_ids, end]], tf.int64) for end in (-1, settings.eos_id)
        )
        banned = tf.where(state.step < settings.min_decode_length, barred, allowed)
        return Extensions(tf.ensure_shape(logits, [None, None]), state.beams.log_probs, banned)

    def _judge(self, state: SearchState, found: Candidates) -> Verdicts:
        length, origins = state.step + 1, state.beams.origins
        return Verdicts(
            log_probs=found.log_probs,
            scores=found.log_probs / self._length_penalty(length),
            bounds=found.log_probs / tf.gather(self._largest_penalties, origins),
            ends=found.tokens == self._settings.eos_id,
            at_limit=tf.gather(self._limits, origins) <= length,
            origins=origins,
            first_node=state.trail.size,
        )

    def _length_penalty(self, length: tf.Tensor) -> tf.Tensor:
        return ((5.0 + tf.cast(length, tf.float32)) / 6.0) ** self._settings.alpha


def _follow_survivors(
    state: SearchState, survivors: Survivors, tokens: tf.Tensor, rows: tf.Tensor
) -> tuple[Beams, tf.Tensor]:
    """The next step's beams, and the row of this step that each continues."""
    chosen = tf.reshape(survivors.chosen, [-1])
    parents = tf.gather(rows, chosen)
    history = tf.gather(state.beams.generated, parents)
    beams = Beams(
        origins=tf.gather(state.beams.origins, survivors.kept),
        log_probs=survivors.log_probs,
        nodes=chosen + tf.cast(state.trail.size, tf.int64),
        generated=tf.concat([history, tf.gather(tokens, chosen)[:, None]], axis=1),
    )
    return beams, parents
