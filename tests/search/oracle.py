"""The search's rules in slow NumPy, one sentence at a time. It imports nothing from the package."""

import itertools
import math
from typing import NamedTuple

import numpy as np


class Found(NamedTuple):
    ids: tuple
    score: float
    finished: bool


def log_softmax(logits):
    logits = np.asarray(logits, np.float64)
    return logits if logits.max() == -math.inf else logits - np.logaddexp.reduce(logits)


def gnmt_score(alpha):
    return lambda ids, total: total / ((5 + len(ids)) / 6) ** alpha


def beam_search(next_log_probs, *, beam, n_best, limit, eos, score, stop_early=None):
    """`next_log_probs(ids)` gives every token's gain, and `score(ids, total)` the final score.

    Without `stop_early(best live total, n-th best score)`, it runs to the limit, which a search
    with a sound stopping rule must agree with.
    """
    live, finished = [((), 0.0)], []
    for length in range(1, limit + 1):
        extensions = [
            ((*ids, token), total + gain)
            for ids, total in live
            for token, gain in enumerate(next_log_probs(ids))
            if gain > -math.inf
        ]
        best = sorted(extensions, key=lambda path: -path[1])[: 1 if beam == 1 else 2 * beam]
        finished += [Found(ids, score(ids, total), True) for ids, total in best if ids[-1] == eos]
        finished = _ranked(finished)[:n_best]
        live = [path for path in best if path[0][-1] != eos][:beam]
        full = len(finished) == n_best
        if length < limit and stop_early and live and full:
            live = [] if stop_early(live[0][1], finished[-1].score) else live
    cut = [Found(ids, score(ids, total), False) for ids, total in live]
    return (finished + _ranked(cut))[:n_best]


def exhaustive_search(next_log_probs, *, vocab, n_best, limit, eos, score):
    """Scores every sequence that ends within the limit."""
    words = [token for token in range(vocab) if token != eos]
    found = []
    for length in range(limit):
        for start in itertools.product(words, repeat=length):
            ids = (*start, eos)
            total = sum(token_log_probs(next_log_probs, ids))
            if total > -math.inf:
                found.append(Found(ids, score(ids, total), True))
    return _ranked(found)[:n_best]


def token_log_probs(next_log_probs, ids):
    return [next_log_probs(tuple(ids[:place]))[token] for place, token in enumerate(ids)]


def banning(next_log_probs, is_banned):
    """Bars each token for which `is_banned(ids + token)`, and leaves the others as they are."""

    def gains(ids):
        values = enumerate(next_log_probs(ids))
        return [-math.inf if is_banned((*ids, token)) else value for token, value in values]

    return gains


def top_candidates(logits, beam_log_probs, banned, bias, normalize, k):
    """For each sentence, up to k of (log-probability, token, row)."""
    beam = beam_log_probs.shape[1]
    gains = np.array([log_softmax(row) if normalize else row for row in logits], np.float64)
    totals = gains.reshape(logits.shape) + beam_log_probs.reshape(-1, 1)
    totals += 0 if bias is None else bias
    for row, tokens in enumerate(np.broadcast_to(banned, (len(logits), banned.shape[1]))):
        totals[row, np.isin(np.arange(logits.shape[1]), tokens)] = -math.inf
    found = []
    for first in range(0, len(logits), beam):
        own = totals[first : first + beam]
        order = np.argsort(-own.ravel(), kind="stable")[:k]
        places = zip(*np.unravel_index(order, own.shape), strict=True)
        found.append([(own[r, t], t, first + r) for r, t in places if own[r, t] > -math.inf])
    return found


def _ranked(found):
    return sorted(found, key=lambda each: -each.score)
