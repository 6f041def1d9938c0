"""Several models that decode as one."""

from collections.abc import Sequence
from typing import Any, NoReturn, Self

import keras
import tensorflow as tf

from kerasnmt.errors import InputError
from kerasnmt.models.decoding import SearchStart
from kerasnmt.models.inputs import Sequences, as_sequences, has_both_sides
from kerasnmt.models.predicting import SearchingModel, TargetScores, restore_model
from kerasnmt.ops.kernels import Kernels
from kerasnmt.search.layer import SequenceBeamSearch
from kerasnmt.search.scorers import ensemble_step, ensemble_weights
from kerasnmt.search.stage import SearchResult


@keras.saving.register_keras_serializable("kerasnmt")
class Ensemble(SearchingModel):
    """A token's log-probability is the weighted sum of the members'.

    Args:
        members: Models with one vocabulary. Beside a translation model, a language model scores
            the target alone.
        weights: One for each; by default equal and adding up to 1.
        beam_search: By default the settings of the first member that translates.
    """

    def __init__(
        self,
        members: Sequence[SearchingModel],
        weights: Sequence[float] | None = None,
        *,
        beam_search: SequenceBeamSearch | None = None,
        **kwargs: Any,
    ) -> None:
        checked = ensemble_weights(weights, len(members))
        vocabularies = set(map(_vocabulary, members))
        if len(vocabularies) > 1:
            raise InputError(
                "the members of an ensemble must have the same vocabulary, but their (size, "
                f"padding id, start id, end id) are {sorted(vocabularies, key=str)}"
            )
        leader = _leader(members)
        search = beam_search or SequenceBeamSearch.from_settings(leader.beam_search.settings)
        super().__init__(leader.config, search, **kwargs)
        self.members = list(members)
        self.member_weights = checked
        self.built = True

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "members": [keras.saving.serialize_keras_object(each) for each in self.members],
            "weights": list(self.member_weights),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Self:
        members = [restore_model(member) for member in config["members"]]
        return super().from_config({**config, "members": members})

    def compile(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise InputError("an ensemble only decodes and scores; train its members")

    @property
    def has_optimizer(self) -> bool:
        return any(member.has_optimizer for member in self.members)

    def stored_as(self, precision: str) -> "Ensemble":
        return self._of([each.stored_as(precision) for each in self.members])

    def merged(self) -> "Ensemble":
        members = [each.merged() for each in self.members]
        return self if members == list(self.members) else self._of(members)

    def _of(self, members: Sequence[SearchingModel]) -> "Ensemble":
        search = SequenceBeamSearch.from_settings(self.beam_search.settings)
        return Ensemble(members, self.member_weights, beam_search=search, name=self.name)

    def call(self, ids: Any) -> SearchResult:
        if has_both_sides(ids):
            raise InputError("an ensemble has no logits; score pairs with token_log_probs")
        return self.search(ids)

    def force(self, inputs: Any, kernels: Kernels | None) -> TargetScores:
        passes = [
            member.force(inputs[1] if self._lacks_source(member) else inputs, kernels)
            for member in self.members
        ]
        weighted = zip(passes, self.member_weights, strict=True)
        log_probs = sum(weight * each.log_probs for each, weight in weighted)
        return TargetScores(log_probs, [logits for each in passes for logits in each.logits])

    def cross_attention(self, inputs: Any, kernels: Kernels | None = None) -> tf.Tensor:
        """That of the first member that translates. The others' layers and heads may differ."""
        return _leader(self.members).cross_attention(inputs, kernels)

    def attention_and_logits(
        self, inputs: tuple[Sequences, Sequences], places: tf.Tensor, kernels: Kernels
    ) -> tuple[tf.Tensor, tf.Tensor]:
        return _leader(self.members).attention_and_logits(inputs, places, kernels)

    def start_decoding(
        self, ids: Any, kernels: Kernels | None = None, **options: Any
    ) -> SearchStart:
        ids = as_sequences(ids, self.config.padding_value)
        kernels = self._step_options(kernels, options).kernels
        options["sifting"] = None  # A token that one member finds unlikely may still win.
        started = [
            each.start_decoding(self._read_by(each, ids), kernels, **options)
            for each in self.members
        ]
        step = ensemble_step([each.symbols_to_logits_fn for each in started], self.member_weights)
        return SearchStart(started[0].initial_ids, [each.cache for each in started], step)

    def room_after(self, given: Sequences) -> tf.Tensor | None:
        rooms = (member.room_after(self._read_by(member, given)) for member in self.members)
        limited = [room for room in rooms if room is not None]
        return tf.reduce_min(limited, axis=0) if limited else None

    def _read_by(self, member: SearchingModel, given: Sequences) -> Sequences:
        return given.emptied() if self._lacks_source(member) else given

    def _lacks_source(self, member: SearchingModel) -> bool:
        return self.config.translates and not member.config.translates


def _leader(members: Sequence[SearchingModel]) -> SearchingModel:
    return max(members, key=lambda member: member.config.translates)


def _vocabulary(member: SearchingModel) -> tuple[Any, ...]:
    config, end = member.config, member.beam_search.settings.eos_id
    return config.vocab_size, config.padding_value, config.decoder_start_id, end
