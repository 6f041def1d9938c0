"""How often int8 gives the translation that float32 does, in kerasnmt and in CTranslate2.

KERASNMT_TEST_DATA=FOLDER python -m benchmarks.decoding.agreement
"""

import argparse
from pathlib import Path

import sacrebleu

from benchmarks.decoding.__main__ import COMPARISONS
from benchmarks.decoding.systems import System
from benchmarks.ntrex import read_ntrex

_PRECISIONS = ("float32", "int8")


def translations(peers: Path, name: str, precision: str, sources: list[str]) -> list[str]:
    batches = COMPARISONS[precision]
    own = batches.peer_settings[0] if name == batches.peer else {}
    system = System(
        peers, name, sources[0], precision=precision, batch_size=batches.batch_size, **own
    )
    texts = system.run([sources])["texts"]
    system.close()
    return texts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=1997)
    parser.add_argument("--peers", type=Path, default=Path("build/peers"), help="their folder")
    parser.add_argument("--output", type=Path, help="a folder for the translations")
    args = parser.parse_args()
    sources, references = read_ntrex(args.lines)
    for name in ("kerasnmt", "ctranslate2"):
        exact, rounded = found = [translations(args.peers, name, x, sources) for x in _PRECISIONS]
        same = sum(one == other for one, other in zip(exact, rounded, strict=True)) / len(sources)
        scores = [sacrebleu.corpus_bleu(each, [references]).score for each in found]
        print(
            f"{name:12} the same line {same:.1%}, BLEU against its own float32 "
            f"{sacrebleu.corpus_bleu(rounded, [exact]).score:.1f}; against the references "
            f"{scores[0]:.2f} in float32 and {scores[1]:.2f} in int8",
            flush=True,
        )
        for precision, texts in zip(_PRECISIONS, found, strict=True) if args.output else ():
            (args.output / f"{name}-{precision}.txt").write_text("\n".join([*texts, ""]), "utf-8")


if __name__ == "__main__":
    main()
