"""What sifting the output layer changes in an int8 model's translations and scores.

    KERASNMT_TEST_DATA=FOLDER python -m benchmarks.sifting [--model NAME --source-prefix TEXT]

The safeguards that decode again are off, so that each score is that of one search.
"""

import argparse

import numpy as np

from benchmarks.ntrex import MODEL, PREFIX, read_ntrex
from kerasnmt import Translator
from kerasnmt.ops import library
from kerasnmt.settings.search import MAX_NGRAM


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--source-prefix", default=PREFIX)
    parser.add_argument("--lines", type=int, default=1997)
    args = parser.parse_args()
    if library.has_vnni():
        parser.error("set KERASNMT_MAX_ISA=avx2 ONEDNN_MAX_CPU_ISA=AVX2: VNNI needs no sifting")
    translator, sources = Translator.load(args.model, "int8"), read_ntrex(args.lines)[0]
    search = {"beam_size": 4, "alpha": 0.0, "min_length": 1, "max_length": 256}
    options = {
        "source_prefix": args.source_prefix,
        "retry": False,
        "restore_unknown": False,
        "split": "never",
        **search,
    }
    # Any rule turns sifting off, and this one all but never applies.
    found = [translator.hypotheses(sources, no_repeat_ngram=n, **options) for n in (0, MAX_NGRAM)]
    same = [(a[0], b[0]) for a, b in zip(*found, strict=True) if a[0].text == b[0].text]
    errors = np.array([one.score - other.score for one, other in same])
    print(
        f"{len(same)} of {len(sources)} lines are the same. Their scores differ by "
        f"{errors.mean():+.5f} on average, with a deviation of {errors.std():.5f}, "
        f"and by {np.abs(errors).max():.5f} at most"
    )


if __name__ == "__main__":
    main()
