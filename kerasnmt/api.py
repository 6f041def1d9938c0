"""The names that `kerasnmt` exposes."""

from kerasnmt.layers.config import TransformerConfig
from kerasnmt.models.loss import Perplexity, SequenceCrossEntropy
from kerasnmt.models.transformer import Transformer
from kerasnmt.search.cache import PerSentence
from kerasnmt.search.layer import SequenceBeamSearch
from kerasnmt.text.screening import RefusedText
from kerasnmt.text.tokenizer import MarianTokenizer, SentencePieceTokenizer
from kerasnmt.training.adam import FusedAdam
from kerasnmt.training.schedule import WarmupSchedule
from kerasnmt.translation.hypothesis import Hypothesis
from kerasnmt.translator import Translator

__all__ = [
    "FusedAdam",
    "Hypothesis",
    "MarianTokenizer",
    "PerSentence",
    "Perplexity",
    "RefusedText",
    "SentencePieceTokenizer",
    "SequenceBeamSearch",
    "SequenceCrossEntropy",
    "Transformer",
    "TransformerConfig",
    "Translator",
    "WarmupSchedule",
]
