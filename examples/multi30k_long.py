"""Trains the best Multi30k recipe, for about two and a half hours, and scores it.

    python -m examples.multi30k_long [--data FOLDER]

Other flags go to `kerasnmt train`, after the recipe's.
"""

import argparse
from pathlib import Path

import kerasnmt
from examples.multi30k import bleu, run

RECIPE = (
    "--preset tiny --consistency 5 --subword-sampling 0.05 --dropout 0.15 --weight-decay 0.05 "
    "--learning-rate 0.005 --max-steps 12000"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--data", type=Path, default=Path("build/multi30k"))
    parser.add_argument("--output", type=Path, default=Path("build/multi30k-long"))
    args, flags = parser.parse_known_args()
    run("train", args.data, False, args.output, *RECIPE.split(), *flags)

    translator = kerasnmt.Translator.load(args.output)
    for part in ("val", "test_2016_flickr"):
        # The search of Wu et al. (2021), which divides each score by its length.
        score = bleu(translator, args.data, part, False, 1.0, length_penalty="power")
        print(f"{part}: BLEU {score:.2f}")


if __name__ == "__main__":
    main()
