"""NTREX-128 English-German news (Federmann, Kocmi and Xin, 2022), which several benchmarks use."""

import os
import sys
from pathlib import Path

MODEL, PREFIX = "google-t5/t5-small", "translate English to German: "


def read_ntrex(lines: int | None = None) -> tuple[list[str], list[str]]:
    """The first sources and references, from the folder that KERASNMT_TEST_DATA names."""
    folder = Path(os.environ.get("KERASNMT_TEST_DATA", ""), "data/ntrex")
    if not folder.is_dir():
        sys.exit("set KERASNMT_TEST_DATA to a folder that holds data/ntrex")
    sources, references = (
        (folder / f"newstest2019-{side}.txt").read_text("utf-8").removesuffix("\n").split("\n")
        for side in ("src.eng", "ref.deu")
    )
    return sources[:lines], references[:lines]
