"""Spares a call the work of reading options that a recent call had too.

For a small model and one sentence, that work is a tenth of the time.
"""

import dataclasses
from collections.abc import Hashable, Mapping
from typing import Any

from kerasnmt.engine.decoding_setup import DecodingSetup
from kerasnmt.engine.graphs import Graphs
from kerasnmt.engine.text_model import TextModel
from kerasnmt.languages import LANGUAGE_OPTIONS
from kerasnmt.runtime.forking import refuse_a_forked_child
from kerasnmt.runtime.tracing import TraceCache
from kerasnmt.settings.options import Options
from kerasnmt.shortlists.table import Shortlist

_MOST_KEPT = 16
# Any other string may be a user's text, or the path of a file that changes.
_NAMES = {"task", "ops", "split", "length_penalty", "source_prefix", *LANGUAGE_OPTIONS}


def graphs_for(model: TextModel, options: Mapping[str, Any], traces: TraceCache) -> Graphs:
    refuse_a_forked_child()
    key, recent = _key(model, options), traces.recent
    if (graphs := recent.get(key)) is None:
        graphs = Graphs(DecodingSetup(model, Options.of(**options)), traces)
        if key is not None:
            if len(recent) >= _MOST_KEPT:
                recent.clear()
            recent[key] = graphs
    return graphs


def _key(model: TextModel, options: Mapping[str, Any]) -> Hashable:
    """None unless it can say all that the result depends on. A prompt may hold today's date."""
    given = [*model.defaults.items(), *options.items()]
    if not (model.has_encoder and all(_is_plain(*each) for each in given)):
        return None
    fields = (getattr(model, each.name) for each in dataclasses.fields(model))
    settings = tuple(repr(each) if isinstance(each, Mapping) else each for each in fields)
    # `repr` tells 1 from True and 1.0, which an option may refuse.
    return model.identity, model.network.beam_search.settings, settings, repr(options)


def _is_plain(name: str, value: Any) -> bool:
    """A shortlist's `repr` has its address, which is its own for as long as it is kept here."""
    unchanging = type(value) in (type(None), bool, int, float, Shortlist)
    return unchanging or (type(value) is str and name in _NAMES)
