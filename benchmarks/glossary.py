"""What a glossary costs and gains: t5-small in int8 on NTREX, with terms from the references.

A term pairs a source word with the reference word that shares most of its lines. Both have five
letters or more, and the pair is kept only if that word is in the reference wherever the source
word occurs.
"""

import argparse
import collections
import functools
import re

import sacrebleu

import kerasnmt
from benchmarks.ntrex import MODEL, PREFIX, read_ntrex
from benchmarks.timing import in_turn


def draw_terms(sources: list[str], references: list[str]) -> dict[str, str]:
    def lines_by_word(texts: list[str]) -> dict[str, set[int]]:
        lines = collections.defaultdict(set)
        for number, text in enumerate(texts):
            for word in re.findall(r"\b[^\W\d]{5,}\b", text):
                lines[word].add(number)
        return lines

    targets, terms = lines_by_word(references), {}
    for word, lines in lines_by_word([text.lower() for text in sources]).items():
        always = [
            each
            for each in set(re.findall(r"\w+", references[min(lines)]))
            if lines <= targets[each]
        ]
        if len(lines) > 1 and always:
            best = min(always, key=lambda each: (len(targets[each]), each))
            if len(targets[best]) <= 2 * len(lines):
                terms[word] = best
    return terms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    terms = draw_terms(*read_ntrex())
    sources, references = read_ntrex(args.lines)
    padding = {f"term{n} of{n % 7}": f"Begriff{n}" for n in range(100_000 - len(terms))}
    glossaries = {
        "none": None,
        f"{len(terms):,} entries": kerasnmt.Glossary(terms),
        "100,000 entries": kerasnmt.Glossary(terms | padding),
    }
    wanted = kerasnmt.Glossary(terms).targets_in(sources).to_list()
    translate = functools.partial(
        kerasnmt.Translator.load(MODEL, "int8").translate, source_prefix=PREFIX
    )
    for glossary in glossaries.values():
        translate([*sources[:8], "Hello {name}."], glossary=glossary)
    contenders = {
        n: functools.partial(translate, sources, glossary=g) for n, g in glossaries.items()
    }
    results = in_turn(dict(contenders), args.rounds)
    for name, (seconds, texts) in results.items():
        present = [t.decode() in text for text, own in zip(texts, wanted, strict=True) for t in own]
        print(
            f"{name:16} {sum(present)} of {len(present)} terms  "
            f"BLEU {sacrebleu.corpus_bleu(texts, [references]).score:.2f}  "
            f"{seconds:.1f} s, {seconds / results['none'][0]:.2f}x"
        )


if __name__ == "__main__":
    main()
