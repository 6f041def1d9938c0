"""The names that `kerasnmt` exposes."""

from kerasnmt.layers.config import TransformerConfig
from kerasnmt.models.loss import Perplexity, SequenceCrossEntropy
from kerasnmt.models.transformer import Transformer
from kerasnmt.search.cache import PerSentence
from kerasnmt.search.layer import SequenceBeamSearch

__all__ = [
    "PerSentence",
    "Perplexity",
    "SequenceBeamSearch",
    "SequenceCrossEntropy",
    "Transformer",
    "TransformerConfig",
]
