"""The CPU time and peak memory that `kerasnmt export` takes for t5-small, start-up included."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.ntrex import MODEL, PREFIX

KINDS = {"default": [], "compiled": ["--ops=compiled", "--precision=int8"]}


def export(checkout: Path, flags: list[str]) -> tuple[float, float]:
    """Runs that checkout's command, and returns its seconds of CPU and peak megabytes."""
    with tempfile.TemporaryDirectory() as scratch:
        words = ["export", MODEL, scratch, "--source-prefix", PREFIX, *flags]
        command = [sys.executable, "-m", "kerasnmt_command", *words]
        process = subprocess.Popen(command, cwd=checkout, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", choices=KINDS, default="default")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="another version")
    args = parser.parse_args()
    checkouts = [Path.cwd(), *filter(None, [args.against])]
    rounds = [[export(each, KINDS[args.kind]) for each in checkouts] for _ in range(args.rounds)]
    for checkout, runs in zip(checkouts, zip(*rounds, strict=True), strict=True):
        seconds, peak = map(statistics.median, zip(*runs, strict=True))
        print(f"{checkout}: {seconds:.1f} s of CPU, peak {peak:.0f} MB")


if __name__ == "__main__":
    main()
