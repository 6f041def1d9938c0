"""Trains a Transformer and an LSTM on Multi30k, scores each and both, and draws an alignment.

python -m examples.ensemble [--data FOLDER]
"""

import argparse
from pathlib import Path

import kerasnmt
from examples.multi30k import bleu, train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("build/multi30k"))
    parser.add_argument("--output", type=Path, default=Path("build/ensemble"))
    parser.add_argument("--minutes", type=float, default=15, help="for each model")
    args = parser.parse_args()
    first, second = args.output / "transformer", args.output / "lstm"
    train(args.data, True, first, args.minutes)
    train(args.data, True, second, args.minutes, "--architecture=lstm", f"--vocab-from={first}")

    members = [kerasnmt.Translator.load(folder) for folder in (first, second)]
    systems = dict(zip(("Transformer", "LSTM"), members, strict=True))
    systems["ensemble"] = kerasnmt.Translator.ensemble(members)
    for name, system in systems.items():
        print(f"{name:12} BLEU {bleu(system, args.data, 'test_2016_flickr', True, 1.0):.2f}")

    sentence = "A young girl who is wearing a red dress is playing with a dog."
    ((best,),) = systems["ensemble"].hypotheses([sentence], alignments=True)
    kerasnmt.attention_picture(best).save(args.output / "alignment.png")
    print(best.text, "|||", best.alignment)


if __name__ == "__main__":
    main()
