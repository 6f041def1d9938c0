"""How the command scales: output length and input size.

With --all-lines, also BLEU and peak memory on all of NTREX in int8 and float32.
"""

import argparse
import functools
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import sacrebleu

from benchmarks.ntrex import MODEL, PREFIX, read_ntrex
from benchmarks.timing import in_turn

T5 = [MODEL, "--source-prefix", PREFIX, "--alpha", "0"]
# t5-small's vocabulary lacks their first letters.
UNSPELLABLE = """
    Ärzte Öffnung Änderung Ökonomie Ämter Österreich Ängste Öffentlichkeit Äpfel Ölpreis Ärger
    Ökologie Äußerung Öfen Ähnlichkeit Östrogen Ägypten Ödland Ärmel Ökosystem Äquator Ästhetik
"""


def translate(lines: list[str], *flags: str) -> tuple[list[str], float, float]:
    """Runs the command, and returns its output, seconds and peak megabytes."""
    with tempfile.TemporaryDirectory() as scratch:
        source, target = Path(scratch, "in"), Path(scratch, "out")
        source.write_text("\n".join(lines), "utf-8")
        files = [f"--input={source}", f"--output={target}"]
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "kerasnmt_command", "translate", *flags, *files]
        )
        usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - start
        return target.read_text("utf-8").splitlines(), seconds, usage.ru_maxrss * 1024 / 1e6


def time_per_token(sources: list[str], references: list[str]) -> None:
    import kerasnmt  # A child process would count this one's memory in its own peak.
    from kerasnmt.marks import VISIBLE_MARK

    # A forced length ends in nonsense, and mending that would be timed with the decoding.
    unmended = {"retry": False, "restore_unknown": False}
    translator = kerasnmt.Translator.load(MODEL, "int8")
    run = functools.partial(translator.translate, [PREFIX + sources[0]], **unmended)
    contenders = {str(n): functools.partial(run, min_length=n, max_length=n) for n in (40, 400)}
    in_turn(dict(contenders), 1)
    for name, (seconds, _) in in_turn(dict(contenders), 3).items():
        print(f"output length {name}: {1000 * seconds / int(name):.2f} ms a token")

    target = with_unknown_capitals(references)
    length = len(translator.tokenizer.tokenize_target([target])[0]) + 8
    forced = {"target_prefix": target, "min_length": length, "max_length": length, "split": "never"}
    run = functools.partial(translator.translate, [PREFIX + " ".join(sources[:10])], **forced)
    contenders = {"unmended": functools.partial(run, **unmended), "default": run}
    in_turn(dict(contenders), 1)
    for name, (seconds, (text,)) in in_turn(dict(contenders), 3, time.process_time).items():
        print(
            f"{length} tokens, {name}: {text.count(VISIBLE_MARK)} left unknown, "
            f"{1000 * seconds / length:.2f} ms of CPU a token"
        )


def with_unknown_capitals(references: list[str]) -> str:
    """German text with one of the `UNSPELLABLE` after every ninth word."""
    words = re.findall(r"\b[a-zA-Zäöüß]+\b", " ".join(references[:50]))
    runs = (words[start : start + 9] for start in range(0, len(words), 9))
    pairs = zip(runs, UNSPELLABLE.split(), strict=False)
    return " ".join(" ".join([*run, word]) for run, word in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all-lines", action="store_true")
    parser.add_argument("--stream", metavar="MODEL", help="only stream short lines through this")
    parser.add_argument("--tokens", action="store_true", help="only the time for each token")
    args = parser.parse_args()
    if args.stream:
        for count in (10_000, 100_000, 1_000_000):
            # One line in twenty is decoded, which keeps the run to minutes.
            lines = ["" if number % 20 else f"A dog runs {number}." for number in range(count)]
            print(f"{count:,} lines: peak {translate(lines, args.stream)[2]:.0f} MB", flush=True)
        return
    sources, references = read_ntrex()
    if args.tokens:
        return time_per_token(sources, references)
    runs = [("int8", 200), *[("int8", len(sources)), ("float32", len(sources))] * args.all_lines]
    for precision, count in runs:
        texts, seconds, peak = translate(sources[:count], *T5, f"--precision={precision}")
        bleu = sacrebleu.corpus_bleu(texts, [references[:count]]).score
        print(
            f"{count} lines, {precision}: BLEU {bleu:.2f}, {seconds:.0f} s, peak {peak:.0f} MB",
            flush=True,
        )
    time_per_token(sources, references)


if __name__ == "__main__":
    main()
