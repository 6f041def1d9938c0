"""What a control implements to take part in the search loop."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from kerasnmt.ops.advance_beams import Results, ScoredCandidates, Survivors
from kerasnmt.ops.top_candidates import Candidates
from kerasnmt.search import cache as caches
from kerasnmt.search.cache import Cache
from kerasnmt.search.choices import Choices
from kerasnmt.search.scorers import Extras

SearchResult = dict[str, tf.Tensor]
# The settings that are tensors, by name. A rule that is switched off has no entry.
Values = Mapping[str, tf.Tensor]


def is_end(tokens: tf.Tensor, ends: Sequence[int]) -> tf.Tensor:
    if len(ends) == 1:
        return tokens == ends[0]
    return tf.reduce_any(tf.expand_dims(tokens, -1) == tf.constant(ends, tokens.dtype), -1)


def padded_ids(ids: Any, rank: int) -> tf.Tensor:
    """int64 ids padded with -1, from lists of mixed lengths or from a ragged or padded tensor."""
    if isinstance(ids, list | tuple):
        ids = tf.ragged.constant(ids, tf.int64, ragged_rank=rank - 1)
    dense = ids.to_tensor(-1) if isinstance(ids, tf.RaggedTensor) else ids
    return tf.ensure_shape(tf.cast(dense, tf.int64), [None] * rank)


class Beams(NamedTuple):
    """The live hypotheses of the sentences still in the batch; rows = sentences * beam."""

    batch_indices: tf.Tensor  # int64 [sentences], each sentence's place in the original batch
    log_probs: tf.Tensor  # float32 [sentences, beam]; -inf for a dead beam
    nodes: tf.Tensor  # int64 [rows], the last node of each among the backpointers
    ids: tf.Tensor  # int32 [rows, 1 + step]: the initial id, and then `generated`

    @property
    def generated(self) -> tf.Tensor:
        """int64 [rows, step]."""
        return tf.cast(self.ids[:, 1:], tf.int64)

    def rows(self) -> tf.Tensor:
        """int64 [sentences, beam]: the number of each row."""
        return tf.reshape(tf.range(tf.size(self.log_probs, tf.int64)), tf.shape(self.log_probs))


@dataclasses.dataclass(frozen=True, eq=False)
class Step:
    """One step of the search, as the stages see it after the model has run."""

    number: tf.Tensor  # int32 [], from 0
    beams: Beams
    results: Results  # so far
    extras: Extras
    choices: Choices


@dataclasses.dataclass(frozen=True, eq=False)
class Move:
    """How the next step's rows come from this step's candidates."""

    found: Candidates
    beams: Beams  # of the next step
    chosen: tf.Tensor  # int64 [next rows], indices into the flattened candidates
    parents: tf.Tensor  # int64 [next rows], rows of this step
    kept: tf.Tensor  # int64 [next sentences], indices into this step's sentences
    batch_shrank: tf.Tensor  # bool []

    def reorder(self, cache: Cache) -> Cache:
        """Gives each next row its parent's part of `cache`."""
        return caches.reorder(cache, self.parents, self.kept, self.batch_shrank)

    def pick(self, values: tf.Tensor) -> tf.Tensor:
        """Gives each next row its candidate's part of `values` [sentences, k, ...]."""
        k = tf.shape(values, tf.int64)[1]
        return tf.gather_nd(values, tf.stack([self.chosen // k, self.chosen % k], axis=1))


class Stage:
    """One control. The loop calls each method on every stage in turn, and the defaults add no op.

    `own` is the stage's state: a nest that is laid out like a step function's cache.
    """

    # The most by which this stage can raise a hypothesis's log-probability in one step.
    largest_gain: tf.Tensor | None = None

    def start(self, batch: tf.Tensor) -> Cache:
        """The first state, with a row for each sentence. The loop repeats it for the beams."""
        return ()

    def begin(self, number: tf.Tensor, beams: Beams, own: Cache, ids: tf.Tensor) -> tf.Tensor:
        """Runs before the model, and returns the `ids` that the model gets."""
        return ids

    def restrict(self, step: Step, own: Cache) -> Choices:
        """Adds bans or rewards."""
        return step.choices

    def choose(self, step: Step, own: Cache, found: Candidates) -> Candidates:
        """Replaces the candidates by any number of others, in order of preference."""
        return found

    def judge(
        self, step: Step, own: Cache, found: Candidates, scored: ScoredCandidates
    ) -> ScoredCandidates:
        """Changes final scores, bounds, or what ends here."""
        return scored

    def prune(self, step: Step, own: Cache, survivors: Survivors) -> Survivors:
        """Drops some of the candidates that would be the next step's beams."""
        return survivors

    def record(self, step: Step, own: Cache, found: Candidates) -> Extras:
        """Tensors [sentences, k, ...] that come back as [batch, n_best, time, ...]."""
        return {}

    def record_specs(self) -> dict[str, tf.TensorSpec]:
        """One candidate's part of each record. Declaring them spares the loop a second trace."""
        return {}

    def follow(self, step: Step, own: Cache, move: Move) -> Cache:
        """The state for the next step."""
        return move.reorder(own)

    def finish(self, result: SearchResult) -> SearchResult:
        return result
