"""One step's logits together with the rules that apply to them so far."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from kerasnmt.ops import top_candidates
from kerasnmt.ops.top_candidates import Candidates, Extensions
from kerasnmt.search.output_ids import OutputIds
from kerasnmt.search.scorers import WeightedLogits, weighted

# Returns the candidates' new log-probabilities.
Rescore = Callable[["Choices", Candidates], tf.Tensor]


@dataclasses.dataclass(frozen=True, eq=False)
class Choices:
    """Its methods take and give int64 token ids, even where the logits cover only a shortlist."""

    extensions: Extensions  # in columns
    mixture: WeightedLogits  # as the model gave it
    normalizers: tuple[tf.Tensor, ...]  # [rows] for each scorer; empty while the op finds them
    output_ids: OutputIds | None
    compiled: bool
    rescore: Rescore | None = None
    rescored: int = 0  # how many of the best candidates `rescore` sees

    @classmethod
    def start(
        cls,
        mixture: WeightedLogits,
        beam_log_probs: tf.Tensor,
        banned_columns: tf.Tensor,
        output_ids: OutputIds | None,
        compiled: bool,
    ) -> "Choices":
        extensions = Extensions(
            mixture.logits[0], beam_log_probs, banned_columns, normalize=not mixture.normalized
        )
        choices = cls(extensions, mixture, (), output_ids, compiled)
        return choices if mixture.weights == (1.0,) else choices._normalized()

    def banning(self, tokens: tf.Tensor) -> "Choices":
        """Bars `tokens` [rows, n], padded with -1."""
        earlier = self.extensions.banned
        earlier = tf.broadcast_to(earlier, [tf.shape(tokens)[0], tf.shape(earlier)[1]])
        return self._with(banned=tf.concat([earlier, self.columns(tokens)], axis=1))

    def rewarding(self, everywhere: tf.Tensor, tokens: tf.Tensor, amounts: tf.Tensor) -> "Choices":
        """Adds `everywhere` to every token's log-probability, and `amounts` to `tokens` [n]."""
        width = tf.shape(self.extensions.logits, tf.int64)[1]
        columns = self.columns(tokens)
        columns = tf.where(columns < width, columns, -1)
        bias = tf.math.unsorted_segment_sum(amounts, columns, width) + everywhere
        earlier = self.extensions.bias
        return self._with(bias=bias if earlier is None else earlier + bias)

    def adjusting(self, adjust: Callable[[tf.Tensor], tf.Tensor]) -> "Choices":
        """Lets `adjust` rewrite the log-probabilities, [rows, vocab]. Bans apply afterwards."""
        choices = self._normalized()
        log_probs, ids = choices.extensions.logits, self.output_ids
        if self.extensions.bias is not None:
            log_probs += self.extensions.bias
        if ids is None:
            return choices._with(logits=adjust(log_probs), bias=None)
        padded = tf.pad(log_probs, [[0, 0], [1, 0]], constant_values=-math.inf)
        columns = ids.columns(tf.range(ids.vocab_size, dtype=tf.int64))
        adjusted = adjust(tf.gather(padded, columns + 1, axis=1))
        return choices._with(logits=tf.gather(adjusted, ids.ids, axis=1), bias=None)

    def boosting(self, tokens: tf.Tensor, amounts: tf.Tensor) -> tuple["Choices", tf.Tensor]:
        """Multiplies the probabilities of `tokens` by exp(`amounts`), both [rows, n], and divides
        each row by what that adds to its total. Also returns the log of that divisor, [rows].

        A row lists a token once, and -1 pads. `adjusting` cannot follow this.
        """
        logits, totals, _, _, normalize = self.extensions
        normalizers = self.normalizers or self._find_normalizers()
        columns = self.columns(tokens)
        places = tf.where((amounts > 0) & (columns >= 0))
        rows, amounts = places[:, 0], tf.gather_nd(amounts, places)
        indices = tf.stack([rows, tf.gather_nd(columns, places)], axis=1)
        log_probs = tf.gather_nd(logits, indices)
        if normalize:
            log_probs -= tf.gather(_finite(normalizers[0]), rows)
        added = tf.exp(log_probs) * tf.math.expm1(amounts)
        shifts = tf.math.log1p(tf.math.unsorted_segment_sum(added, rows, tf.size(totals)))
        if not normalize:
            totals -= tf.reshape(shifts, tf.shape(totals))
        boosted = tf.tensor_scatter_nd_add(logits, indices, amounts)
        choices = dataclasses.replace(self, normalizers=normalizers)
        return choices._with(logits=boosted, beam_log_probs=totals), shifts

    def rescoring(self, rescore: Rescore, count: int) -> "Choices":
        """Passes every candidate that is made from now on through `rescore`."""
        return dataclasses.replace(self, rescore=rescore, rescored=count)

    def best(self, k: int) -> Candidates:
        """Each sentence's k best extensions."""
        compiled = functools.partial(top_candidates.compiled, defer_errors=True)
        top = compiled if self.compiled else top_candidates.standard
        found = top(self.extensions, max(k, self.rescored))
        found = found._replace(tokens=self.tokens(found.tokens))
        if self.rescore is None:
            return found
        rescored = found._replace(log_probs=self.rescore(self, found))
        return rescored.take(tf.math.top_k(rescored.log_probs, k).indices)

    def best_of_each_row(self) -> Candidates:
        """[sentences, beam], in the order of the rows."""
        totals = self.extensions.beam_log_probs
        found = self._with(beam_log_probs=tf.reshape(totals, [-1, 1])).best(1)
        return found.map(lambda field: tf.reshape(field, tf.shape(totals)))

    def extend(
        self, best: Candidates, rows: tf.Tensor, tokens: tf.Tensor, obey_bans: bool = True
    ) -> Candidates:
        """The candidates that add `tokens` to `rows`, both [sentences, n]; -1 is impossible.

        `best` is any result of `best`, whose normalizers this reuses.
        """
        logits, beam_log_probs, banned, bias, _ = self.extensions
        columns = self.columns(tokens)
        possible = (columns >= 0) & (columns < tf.shape(logits, tf.int64)[1])
        columns = tf.where(possible, columns, 0)
        gains = _log_probs_at(logits, best.normalizers, rows, columns)
        if bias is not None:
            gains += tf.gather(bias, columns)
        if obey_bans:
            own = tf.gather(banned, rows % tf.shape(banned, tf.int64)[0])
            possible &= ~tf.reduce_any(own == columns[:, :, None], axis=2)
        totals = tf.gather(tf.reshape(beam_log_probs, [-1]), rows) + gains
        totals = tf.where(possible, totals, -math.inf)
        found = Candidates(totals, self.tokens(columns), rows, best.normalizers)
        return found._replace(log_probs=self.rescore(self, found)) if self.rescore else found

    def ruled_logits(self) -> tf.Tensor:
        """[rows, columns], with the bias added and -inf for the banned."""
        logits, _, banned, bias, _ = self.extensions
        return top_candidates.masked(logits if bias is None else logits + bias, banned)

    def scorer_log_probs(self, found: Candidates) -> tf.Tensor:
        """Each scorer's own log-probability of each candidate's token: [sentences, k, scorers]."""
        pairs = zip(self.mixture.logits, self.normalizers or [found.normalizers], strict=True)
        ids = self.output_ids
        columns = found.tokens if ids is None else ids.listed_columns(found.tokens)
        return tf.stack([_log_probs_at(*pair, found.rows, columns) for pair in pairs], axis=2)

    def token_log_probs(self, found: Candidates) -> tf.Tensor:
        """The weighted sum of `scorer_log_probs`, with no rule applied: [sentences, k]."""
        return weighted(tf.unstack(self.scorer_log_probs(found), axis=2), self.mixture.weights)

    def columns(self, tokens: tf.Tensor) -> tf.Tensor:
        return tokens if self.output_ids is None else self.output_ids.columns(tokens)

    def tokens(self, columns: tf.Tensor) -> tf.Tensor:
        return columns if self.output_ids is None else self.output_ids.tokens(columns)

    def _with(self, **changes: Any) -> "Choices":
        return dataclasses.replace(self, extensions=self.extensions._replace(**changes))

    def _normalized(self) -> "Choices":
        """The same choices, with the mixture's log-probabilities as their logits."""
        if self.normalizers:
            return self
        normalizers = self._find_normalizers()
        shift = weighted([_finite(each) for each in normalizers], self.mixture.weights)
        log_probs = weighted(self.mixture.logits, self.mixture.weights) - shift[:, None]
        choices = dataclasses.replace(self, normalizers=normalizers)
        return choices._with(logits=log_probs, normalize=False)

    def _find_normalizers(self) -> tuple[tf.Tensor, ...]:
        ops = top_candidates
        find = ops.compiled_normalizers if self.compiled else ops.standard_normalizers
        return tuple(map(find, self.mixture.logits))


def _finite(normalizers: tf.Tensor) -> tf.Tensor:
    """A row in which nothing is possible must stay at -inf rather than turn into NaN."""
    return tf.maximum(normalizers, -1e30)


def _log_probs_at(
    logits: tf.Tensor, normalizers: tf.Tensor, rows: tf.Tensor, columns: tf.Tensor
) -> tf.Tensor:
    picked = tf.gather_nd(logits, tf.stack([rows, columns], axis=2))
    return picked - tf.gather(_finite(normalizers), rows)
