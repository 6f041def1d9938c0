"""A shortlist's speed-up and BLEU cost, for a model that was trained on raw Multi30k."""

import argparse
import functools
import os
from pathlib import Path

import sacrebleu

import kerasnmt
from benchmarks.timing import in_turn
from kerasnmt.text.lines import read_pairs
from kerasnmt.training import build_shortlist


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    folder = Path(os.environ["KERASNMT_TEST_DATA"], "data/multi30k")
    train, test = (
        read_pairs(folder / f"{n}.en", folder / f"{n}.de") for n in ("train", "test_2016_flickr")
    )
    sources, references = zip(*test, strict=True)
    translator = kerasnmt.Translator.load(args.model)
    shortlists = {
        "whole vocabulary": None,
        "shortlist": build_shortlist(train, translator.tokenizer),
    }
    for batch_size in (32, 4):
        translate = functools.partial(translator.translate, batch_size=batch_size)
        for shortlist in shortlists.values():
            translate(sources[:64], shortlist=shortlist)
        contenders = {
            n: functools.partial(translate, sources, shortlist=s) for n, s in shortlists.items()
        }
        results = in_turn(dict(contenders), args.rounds)
        for name, (seconds, texts) in results.items():
            print(
                f"batch {batch_size:2}  {name:17} {seconds:5.2f} s  "
                f"{results['whole vocabulary'][0] / seconds:.2f}x  "
                f"BLEU {sacrebleu.corpus_bleu(texts, [references]).score:.2f}"
            )


if __name__ == "__main__":
    main()
