"""From strings to strings in TensorFlow ops. No row's answer depends on another row."""

import dataclasses
import math

import tensorflow as tf

from kerasnmt.models.predicting import SearchingModel
from kerasnmt.ops.choice import inference_kernels
from kerasnmt.search.beam_search import SearchResult
from kerasnmt.text import screening
from kerasnmt.text.screening import Screened, Tokenized
from kerasnmt.text.tokenizer import Tokenizer
from kerasnmt.translation.options import Options

# `text`, `score`, `finished` and `length`, each [batch, n_best], and `status` [batch].
Answers = dict[str, tf.Tensor]


@dataclasses.dataclass(frozen=True)
class Pipeline:
    model: SearchingModel
    tokenizer: Tokenizer
    max_source_length: int
    precision: str
    options: Options

    def __post_init__(self) -> None:
        self.options.applied_to(self.model.beam_search.settings)

    def read_sources(self, texts: tf.Tensor) -> Tokenized:
        texts, status = screening.screen(texts)
        prefixed = Screened(self.options.source_prefix + texts, status)
        return screening.tokenize_within(self.tokenizer.tokenize, prefixed, self.max_source_length)

    def read_targets(self, texts: tf.Tensor) -> Tokenized:
        tokenize = self.tokenizer.tokenize_target
        return screening.tokenize_within(tokenize, screening.screen(texts), self.max_source_length)

    def translate(self, texts: tf.Tensor) -> Answers:
        """Translates, or with a language model returns each prompt with its continuation."""
        sources, status = self.read_sources(texts)
        usable = tf.where(status == screening.OK)[:, 0]
        sources = tf.gather(sources, usable)
        found = self._search(sources)
        answers = {
            "text": self._spell(found, sources),
            "score": found["scores"],
            "finished": found["finished"],
            "length": found["lengths"],
        }
        blanks = _blank_answers(status, self.options.n_best)
        answers = {
            key: tf.tensor_scatter_nd_update(blanks[key], usable[:, None], value)
            for key, value in answers.items()
        }
        return {**answers, "status": status}

    def score(self, sources: tf.Tensor | None, targets: tf.Tensor) -> dict[str, tf.Tensor]:
        """Each target's summed log-probability, token count and status. A refused pair has -inf."""
        target_ids, status = self.read_targets(targets)
        inputs = self._ended(target_ids)
        if sources is not None:
            source_ids, source_status = self.read_sources(sources)
            worse = screening.is_refused(source_status) | (status == screening.OK)
            status = tf.where(worse, source_status, status)
            inputs = (self._ended(source_ids), inputs)
        ops = self.options.ops or self.model.beam_search.settings.ops
        kernels = inference_kernels(ops, self.model.dtype_policy, self.precision)
        totals = tf.reduce_sum(self.model.token_log_probs(inputs, kernels), axis=1)
        return {
            "score": tf.where(screening.is_refused(status), -math.inf, totals),
            "length": tf.cast(target_ids.row_lengths(), tf.int32) + 1,
            "status": status,
        }

    def score_texts(self, texts: tf.Tensor) -> dict[str, tf.Tensor]:
        return self.score(None, texts)

    def _search(self, sources: tf.RaggedTensor) -> SearchResult:
        settings = self.options.applied_to(self.model.beam_search.settings)
        banned = (*settings.banned_ids, self.tokenizer.padding_id)
        settings = dataclasses.replace(settings, banned_ids=banned)
        kernels = inference_kernels(settings.ops, self.model.dtype_policy, self.precision)
        if not self.model.config.translates:
            return self.model.search(sources, settings=settings, kernels=kernels)
        # A model that loops would otherwise hold its batch until the overall limit.
        limits = 3 * sources.row_lengths() + 16 + settings.min_decode_length
        return self.model.search(
            self._ended(sources),
            settings=settings,
            max_lengths=limits if self.options.max_length is None else None,
            kernels=kernels,
        )

    def _ended(self, ids: tf.RaggedTensor) -> tf.Tensor:
        """Dense ids with the end id after each row's last."""
        lengths = ids.row_lengths()[:, None]
        padding = self.tokenizer.padding_id
        dense = tf.pad(ids.to_tensor(padding), [[0, 0], [0, 1]], constant_values=padding)
        columns = tf.range(tf.shape(dense, tf.int64)[1])
        return tf.where(columns == lengths, self.tokenizer.eos_id, dense)

    def _spell(self, found: SearchResult, sources: tf.RaggedTensor) -> tf.Tensor:
        ids, n_best = found["ids"], self.options.n_best
        if not self.model.config.translates:
            prompts = sources.to_tensor(self.tokenizer.padding_id)
            ids = tf.concat([tf.tile(prompts[:, None], [1, n_best, 1]), ids], axis=2)
        shape = tf.shape(ids)
        texts = self.tokenizer.detokenize(tf.reshape(ids, [shape[0] * n_best, shape[2]]))
        return tf.where(found["lengths"] > 0, tf.reshape(texts, [shape[0], n_best]), "")


def _blank_answers(status: tf.Tensor, n_best: int) -> Answers:
    """An empty text has one certain translation, the empty one. A refused text has none."""
    certain = (status == screening.EMPTY)[:, None] & (tf.range(n_best) == 0)
    return {
        "text": tf.fill(tf.shape(certain), ""),
        "score": tf.where(certain, 0.0, -math.inf),
        "finished": certain,
        "length": tf.zeros_like(certain, tf.int32),
    }
