"""Python callbacks that watch or steer a search."""

import dataclasses
import inspect
import itertools
import math
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from kerasnmt.errors import InputError
from kerasnmt.ops.advance_beams import ScoredCandidates
from kerasnmt.ops.top_candidates import Candidates
from kerasnmt.search.cache import Cache
from kerasnmt.search.choices import Choices
from kerasnmt.search.stage import Beams, Move, Stage, Step
from kerasnmt.settings.search import MAX_BEAM_SIZE, SearchStructure
from kerasnmt.settings.validation import check_integer

_SEARCHES = itertools.count()
_IN_USE: "weakref.WeakValueDictionary[int, SearchHooks]" = weakref.WeakValueDictionary()


@dataclasses.dataclass(frozen=True)
class Paths:
    """Hypotheses of equal length, of all the sentences that are still being searched."""

    search: int  # tells apart the batches that run side by side
    step: int  # from 0
    sentences: np.ndarray  # int [n], each path's place in the batch
    sources: list[str]  # each path's source; see SearchInputs.sources
    ids: np.ndarray  # int32 [n, length], without the initial id
    token_log_probs: np.ndarray  # float32 [n, length], from the model, with no rule applied
    log_probs: np.ndarray  # float32 [n], the total so far, with rewards and rescoring
    ended: np.ndarray  # bool [n]: the last id is the end id
    # float32 [n]: for `stop_paths` and `stop_search`, its final score if it ends here
    scores: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, "float32"))


class SearchHooks:
    """Override the methods that you need; the others cost nothing. docs/search.md has examples.

    Attributes:
        largest_gain: The most by which `adjust` and `rescore` together raise a path's total in
            one step. The default keeps every search going to its length limit, since nothing
            less is safe. Set it to 0 if they only lower or drop.
        rescored: How many of each sentence's best extensions `rescore` sees; 4 x beam if None.
    """

    largest_gain: float = math.inf
    rescored: int | None = None

    def on_step_start(self, paths: Paths) -> None:
        """Called before the model runs, with the live paths."""

    def adjust(self, paths: Paths, log_probs: np.ndarray) -> np.ndarray:
        """Returns new log-probabilities, [n, vocab], for the token after each live path."""
        return log_probs

    def rescore(self, paths: Paths) -> np.ndarray:
        """Returns a new total for each extended path; -inf drops it."""
        return paths.log_probs

    def stop_paths(self, paths: Paths) -> np.ndarray:
        """Returns True for each extended path that is finished as it stands."""
        return paths.ended

    def stop_search(self, paths: Paths) -> bool | np.ndarray:
        """Returns True to cut the search here, or a flag a path to cut only those sentences."""
        return False

    def on_step_end(self, paths: Paths) -> None:
        """Called with the paths that go on; none after the last step."""


class _PathTensors(NamedTuple):
    """The tensors that `Paths` is made of, with the dead paths still among them."""

    search: tf.Tensor
    step: tf.Tensor
    sentences: tf.Tensor
    sources: tf.Tensor  # string [batch]
    ids: tf.Tensor
    token_log_probs: tf.Tensor
    log_probs: tf.Tensor
    scores: tf.Tensor


class HookCalls(NamedTuple):
    """Hooks as a graph sees them. Any hooks of the same `structure` can go through one graph."""

    methods: frozenset[str]  # those that are overridden
    rescored: int | None
    largest_gain: Any  # float32 []
    handle: Any  # int64 []
    find: Callable[[int], SearchHooks]  # by handle

    @classmethod
    def of(cls, hooks: "SearchHooks | HookCalls") -> "HookCalls":
        if isinstance(hooks, HookCalls):
            return hooks
        if not isinstance(hooks, SearchHooks):
            raise InputError(f"hooks must be an instance of kerasnmt.SearchHooks, got {hooks!r}")
        if hooks.rescored is not None:
            check_integer("rescored", hooks.rescored, 1, 4 * MAX_BEAM_SIZE)
        methods = frozenset(
            name
            for name, default in vars(SearchHooks).items()
            if inspect.isfunction(default)
            and getattr(getattr(hooks, name), "__func__", None) is not default
        )
        gain, handle = np.array(max(hooks.largest_gain, 0), "float32"), np.array(id(hooks), "int64")
        _IN_USE[id(hooks)] = hooks
        return cls(methods, hooks.rescored, gain, handle, lambda _: hooks)

    @property
    def structure(self) -> tuple[Any, ...]:
        return self.methods, self.rescored

    def given_by(self, largest_gain: tf.Tensor, handle: tf.Tensor) -> "HookCalls":
        """Calls the hooks that `handle` names when the graph runs. Their owner keeps them alive."""
        return self._replace(largest_gain=largest_gain, handle=handle, find=_IN_USE.__getitem__)


class HookStage(Stage):
    """Calls a user's `SearchHooks`. Its state is each beam's `token_log_probs`."""

    def __init__(self, calls: HookCalls, structure: SearchStructure, sources: tf.Tensor) -> None:
        self._calls, self._ends, self._sources = calls, structure.ends, sources
        self._search = tf.numpy_function(lambda: np.int64(next(_SEARCHES)), [], tf.int64)
        self._rescored = calls.rescored or 4 * structure.beams
        if self._has("adjust") or self._has("rescore"):
            self.largest_gain = tf.convert_to_tensor(calls.largest_gain)

    def start(self, batch: tf.Tensor) -> Cache:
        return tf.zeros([batch, 0])

    def begin(self, number: tf.Tensor, beams: Beams, own: Cache, ids: tf.Tensor) -> tf.Tensor:
        return self._tell("on_step_start", self._live(number, beams, own), ids)

    def restrict(self, step: Step, own: Cache) -> Choices:
        def adjust(log_probs: tf.Tensor) -> tf.Tensor:
            return self._ask("adjust", self._live(step.number, step.beams, own), log_probs, True)

        def rescore(choices: Choices, found: Candidates) -> tf.Tensor:
            paths = self._extended(dataclasses.replace(step, choices=choices), own, found)
            totals = self._ask("rescore", paths, paths.log_probs)
            return tf.reshape(totals, tf.shape(found.log_probs))

        choices = step.choices.adjusting(adjust) if self._has("adjust") else step.choices
        return choices.rescoring(rescore, self._rescored) if self._has("rescore") else choices

    def judge(
        self, step: Step, own: Cache, found: Candidates, scored: ScoredCandidates
    ) -> ScoredCandidates:
        def flags(name: str) -> tf.Tensor:
            paths = self._extended(step, own, found)
            paths = paths._replace(scores=tf.reshape(scored.scores, [-1]))
            answers = self._ask(name, paths, tf.zeros_like(paths.log_probs, tf.bool))
            return tf.reshape(answers, tf.shape(found.log_probs))

        if self._has("stop_paths"):
            scored = scored._replace(ends=scored.ends | flags("stop_paths"))
        if self._has("stop_search"):
            stopped = tf.reduce_any(flags("stop_search"), axis=1)
            scored = scored._replace(at_limit=scored.at_limit | stopped)
        return scored

    def follow(self, step: Step, own: Cache, move: Move) -> Cache:
        latest = move.pick(step.choices.token_log_probs(move.found))
        history = tf.concat([move.reorder(own), latest[:, None]], axis=1)
        return self._tell("on_step_end", self._live(step.number, move.beams, history), history)

    def _has(self, name: str) -> bool:
        return name in self._calls.methods

    def _live(self, number: tf.Tensor, beams: Beams, history: tf.Tensor) -> _PathTensors:
        sentences = tf.repeat(beams.batch_indices, tf.shape(beams.log_probs)[1])
        totals = tf.reshape(beams.log_probs, [-1])
        own = (beams.generated, history, totals, totals)
        return _PathTensors(self._search, number, sentences, self._sources, *own)

    def _extended(self, step: Step, history: tf.Tensor, found: Candidates) -> _PathTensors:
        def grown(earlier: tf.Tensor, latest: tf.Tensor) -> tf.Tensor:
            earlier = tf.gather(earlier, tf.reshape(found.rows, [-1]))
            return tf.concat([earlier, tf.reshape(latest, [-1, 1])], axis=1)

        beams = step.beams._replace(
            log_probs=tf.reshape(found.log_probs, [tf.size(step.beams.batch_indices), -1]),
            ids=grown(step.beams.ids, tf.cast(found.tokens, tf.int32)),
        )
        return self._live(step.number, beams, grown(history, step.choices.token_log_probs(found)))

    def _tell(self, name: str, tensors: _PathTensors, following: tf.Tensor) -> tf.Tensor:
        """Returns `following` once the hook, if there is one, has run."""
        if not self._has(name):
            return following

        def tell(hooks: SearchHooks, paths: Paths, _: np.ndarray) -> bool:
            getattr(hooks, name)(paths)
            return True

        with tf.control_dependencies([self._call(tell, tensors, tf.constant(True))]):
            return tf.identity(following)

    def _ask(
        self, name: str, tensors: _PathTensors, values: tf.Tensor, shown: bool = False
    ) -> tf.Tensor:
        """`values`, with the hook's answers in the rows of the paths that are alive."""

        def ask(hooks: SearchHooks, paths: Paths, alive: np.ndarray, old: np.ndarray) -> np.ndarray:
            new = old.copy()
            if alive.any():
                answer = getattr(hooks, name)(paths, *([old[alive]] if shown else []))
                new[alive] = _checked(name, answer, new[alive].shape)
            return new

        return self._call(ask, tensors, values, values)

    def _call(
        self, function: Callable[..., Any], tensors: _PathTensors, like: tf.Tensor, *more: tf.Tensor
    ) -> tf.Tensor:
        def call(handle: np.ndarray, *arrays: np.ndarray) -> Any:
            search, step, sentences, sources, ids, history, totals, scores = arrays[: len(tensors)]
            alive = totals > -math.inf
            names = [source.decode() for source in sources[sentences[alive]]]
            ids = ids[alive].astype("int32")
            ended = np.asarray(np.isin(ids[:, -1:], self._ends).any(axis=1))
            fields = (sentences[alive], names, ids, history[alive], totals[alive], ended)
            paths = Paths(int(search), int(step), *fields, scores[alive])
            return function(self._calls.find(int(handle)), paths, alive, *arrays[len(tensors) :])

        answer = tf.numpy_function(call, [self._calls.handle, *tensors, *more], like.dtype)
        return tf.ensure_shape(answer, like.shape)


def _checked(name: str, answer: Any, shape: tuple[int, ...]) -> np.ndarray:
    values = np.asarray(answer)
    fits = values.shape == shape or (name == "stop_search" and values.shape == ())
    if answer is None or not fits:
        got = "None" if answer is None else f"shape {values.shape}"
        raise InputError(f"the hook {name} must return shape {shape}, got {got}")
    if not (values < math.inf).all():
        raise InputError(f"the hook {name} returned NaN or +inf")
    return values
