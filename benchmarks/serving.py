"""Requests per second and latency of an export of t5-small, one NTREX sentence a request.

The requests go through TensorFlow's C API, with no network and no server-side batching.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import kerasnmt
from benchmarks.c_client import Client
from benchmarks.ntrex import MODEL, PREFIX, read_ntrex


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=100)
    sources, _ = read_ntrex(parser.parse_args().lines)
    with tempfile.TemporaryDirectory() as scratch:
        client = Client(Path(scratch))
        for ops, precision in (("standard", "float32"), ("compiled", "int8")):
            translator = kerasnmt.Translator.load(MODEL, precision)
            export = translator.export(scratch, ops=ops, source_prefix=PREFIX)
            size = sum(path.stat().st_size for path in export.rglob("*")) / 1e6
            replies = client.ask(export, sources, threads=2, our_ops=ops == "compiled")
            span = max(r.start + r.seconds for r in replies) - min(r.start for r in replies)
            p50, p99 = np.percentile([reply.seconds for reply in replies], [50, 99]) * 1000
            print(
                f"{ops} {precision}: {size:.0f} MB, 2 clients, {len(replies) / span:.1f} "
                f"requests/s, p50 {p50:.0f} ms, p99 {p99:.0f} ms"
            )


if __name__ == "__main__":
    main()
