"""Tokenizers that run inside the graph and are stored inside the model's config."""

import base64
import hashlib
from typing import Any

import keras
import sentencepiece
import tensorflow as tf
import tensorflow_text

WORD_START = "\u2581"


class Tokenizer(tf.Module):
    """Maps strings [batch] to ragged int32 ids, which never hold the end id, and back."""

    # A pattern for what the unknown id spells.
    UNKNOWN_TEXT = r" ?\x{2047} ?|<unk>"

    def __init__(self, pieces: list[str], padding_id: int, eos_id: int, unknown_id: int) -> None:
        super().__init__()
        self.vocab_size = len(pieces)
        self.padding_id, self.eos_id, self.unknown_id = padding_id, eos_id, unknown_id
        # Kept as one string because tf.Module wraps and checkpoints each item of a list.
        self._pieces = "\0".join(pieces)

    @property
    def pieces(self) -> list[str]:
        """The spelling of each id."""
        return self._pieces.split("\0")

    @property
    def piece_ids(self) -> dict[str, int]:
        return {piece: index for index, piece in enumerate(self.pieces)}

    @property
    def fingerprint(self) -> str:
        """Equal for two tokenizers whose ids mean the same."""
        return hashlib.sha256(self._pieces.encode()).hexdigest()

    def tokenize(self, texts: Any) -> tf.RaggedTensor:
        raise NotImplementedError

    def tokenize_target(self, texts: Any) -> tf.RaggedTensor:
        return self.tokenize(texts)

    def detokenize(self, ids: Any, keep_unknown: tf.Tensor | None = None) -> tf.Tensor:
        """Leaves out the padding and end ids, ids that have no piece, and the unknown id except in
        the rows that `keep_unknown`, bool [batch], marks."""
        ids = tf.ragged.constant(ids, tf.int32, 1) if isinstance(ids, list) else ids
        ids = tf.cast(ids, tf.int32)
        spelled = (ids >= 0) & (ids < self.vocab_size)
        spelled &= tf.not_equal(ids, self.padding_id) & tf.not_equal(ids, self.eos_id)
        known = tf.not_equal(ids, self.unknown_id)
        if keep_unknown is not None:
            known = known.with_values(known.values | tf.gather(keep_unknown, ids.value_rowids()))
        return self._spell(tf.ragged.boolean_mask(ids, spelled & known))

    def _spell(self, ids: tf.RaggedTensor) -> tf.Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        raise NotImplementedError

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Tokenizer":
        raise NotImplementedError


@keras.saving.register_keras_serializable("kerasnmt")
class SentencePieceTokenizer(Tokenizer):
    """One SentencePiece model for source and target.

    Args:
        model: The bytes of a `.model` file that has a padding piece and an end piece.
    """

    def __init__(self, model: bytes) -> None:
        processor = read_piece_model(model)
        if min(processor.pad_id(), processor.eos_id()) < 0:
            raise ValueError("the SentencePiece model needs both a pad_id and an eos_id")
        pieces = processor.id_to_piece(list(range(len(processor))))
        super().__init__(pieces, processor.pad_id(), processor.eos_id(), processor.unk_id())
        self.model = model
        self._op = tensorflow_text.SentencepieceTokenizer(model)

    def tokenize(self, texts: Any) -> tf.RaggedTensor:
        return self._op.tokenize(tf.convert_to_tensor(texts, tf.string))

    def _spell(self, ids: tf.RaggedTensor) -> tf.Tensor:
        return self._op.detokenize(ids)

    def get_config(self) -> dict[str, Any]:
        return {"model": base64.b64encode(self.model).decode()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "SentencePieceTokenizer":
        return cls(base64.b64decode(config["model"]))


@keras.saving.register_keras_serializable("kerasnmt")
class MarianTokenizer(Tokenizer):
    """A SentencePiece model for each side, and one table of ids, as OPUS-MT has them.

    A source may open with a language tag such as `>>fra<<`, which is one id.
    """

    _TAG = r"^\s*(>>[^<>\s]+<<)"

    def __init__(self, source_model: bytes, target_model: bytes, pieces: list[str]) -> None:
        special = ("<pad>", "</s>", "<unk>")
        if missing := [piece for piece in special if piece not in pieces]:
            raise ValueError(f"the vocabulary lacks {' and '.join(missing)}")
        super().__init__(pieces, *map(pieces.index, special))
        self.source_model, self.target_model = source_model, target_model
        for model in (source_model, target_model):
            read_piece_model(model)
        self._source = tensorflow_text.SentencepieceTokenizer(source_model, tf.string)
        self._target = tensorflow_text.SentencepieceTokenizer(target_model, tf.string)
        self._spellings = tf.constant(pieces)
        table = tf.lookup.KeyValueTensorInitializer(self._spellings, tf.range(len(pieces)))
        self._ids = tf.lookup.StaticHashTable(table, self.unknown_id)

    def tokenize(self, texts: Any) -> tf.RaggedTensor:
        texts = tf.convert_to_tensor(texts, tf.string)
        tagged = tf.strings.regex_full_match(texts, f"(?s){self._TAG}.*")
        tags = tf.strings.regex_replace(tf.boolean_mask(texts, tagged), f"(?s){self._TAG}.*", r"\1")
        tags = tf.RaggedTensor.from_row_lengths(tags, tf.cast(tagged, tf.int64), validate=False)
        pieces = self._source.tokenize(tf.strings.regex_replace(texts, self._TAG, ""))
        return tf.ragged.map_flat_values(self._ids.lookup, tf.concat([tags, pieces], axis=1))

    def tokenize_target(self, texts: Any) -> tf.RaggedTensor:
        pieces = self._target.tokenize(tf.convert_to_tensor(texts, tf.string))
        return tf.ragged.map_flat_values(self._ids.lookup, pieces)

    def _spell(self, ids: tf.RaggedTensor) -> tf.Tensor:
        joined = tf.strings.reduce_join(tf.gather(self._spellings, ids), axis=1)
        return tf.strings.strip(tf.strings.regex_replace(joined, WORD_START, " "))

    def get_config(self) -> dict[str, Any]:
        return {
            "source_model": base64.b64encode(self.source_model).decode(),
            "target_model": base64.b64encode(self.target_model).decode(),
            "pieces": self.pieces,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "MarianTokenizer":
        source, target = (base64.b64decode(config[key]) for key in ("source_model", "target_model"))
        return cls(source, target, config["pieces"])


def restore_tokenizer(stored: dict[str, Any]) -> Tokenizer:
    """Keras's own deserializer would import whatever the file names."""
    name = stored.get("registered_name")
    kind = keras.saving.get_registered_object(name)
    if not (isinstance(kind, type) and issubclass(kind, Tokenizer)):
        raise ValueError(f"its tokenizer is of unknown class {name}")
    return kind.from_config(stored["config"])


def read_piece_model(model: bytes) -> sentencepiece.SentencePieceProcessor:
    processor = sentencepiece.SentencePieceProcessor()
    try:
        processor.load_from_serialized_proto(model)
    except (RuntimeError, ValueError) as error:
        raise ValueError(f"this is not a SentencePiece model: {error}") from error
    return processor
