"""Each kind of search hook, on any translation model.

python examples/hooks.py MODEL "A dog runs on the beach." [--scorer path_scorer.so]
"""

import argparse
import time

import numpy as np

import kerasnmt
from kerasnmt import Paths, SearchHooks


class NoStutter(SearchHooks):
    """Restricts each step's candidates, given the prefix: no token twice in a row."""

    largest_gain = 0

    def adjust(self, paths: Paths, log_probs: np.ndarray) -> np.ndarray:
        np.put_along_axis(log_probs, paths.ids[:, -1:], -np.inf, axis=1)
        return log_probs


class Confident(SearchHooks):
    """Drops a path that has had a very unlikely token, and charges one that ends early."""

    largest_gain = 0

    def rescore(self, paths: Paths) -> np.ndarray:
        totals = paths.log_probs - 2.0 * (paths.ended & (paths.step < 3))
        return np.where(paths.token_log_probs.min(axis=1) < -12, -np.inf, totals)


class FirstTokens(SearchHooks):
    """Stops expanding each path at three tokens."""

    def stop_paths(self, paths: Paths) -> np.ndarray:
        return np.full(len(paths.ids), paths.step == 2)


class Deadline(SearchHooks):
    """Stops the search after 50 ms, and keeps what it has by then."""

    def on_step_start(self, paths: Paths) -> None:
        if paths.step == 0:
            self._deadline = time.monotonic() + 0.05

    def stop_search(self, paths: Paths) -> bool:
        return time.monotonic() > self._deadline


class Trace(SearchHooks):
    """Is told when each step starts and ends."""

    def on_step_start(self, paths: Paths) -> None:
        print(f"  step {paths.step}: {len(paths.ids)} paths", end="")

    def on_step_end(self, paths: Paths) -> None:
        print(f", then {len(paths.ids)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("text")
    parser.add_argument("--scorer", help="a library built from examples/path_scorer.c")
    args = parser.parse_args()
    translator = kerasnmt.Translator.load(args.model)
    every = [NoStutter(), Confident(), FirstTokens(), Deadline(), Trace()]
    if args.scorer:
        every.append(kerasnmt.LibraryScorer(args.scorer, largest_gain=0))
    for hooks in every:
        print(f"{type(hooks).__name__}: {translator.translate([args.text], hooks=hooks)[0]}")


if __name__ == "__main__":
    main()
