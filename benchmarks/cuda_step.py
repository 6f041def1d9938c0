"""Times the CUDA kernels of one search step beside PyTorch's ops. tests/cuda/run calls it."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import torch
from torch.nn.functional import scaled_dot_product_attention as attend

BATCH, BEAM, VOCAB, HEADS, HEAD_SIZE, KEYS = 64, 4, 32_000, 8, 64, 32
ROWS, CALLS = BATCH * BEAM, 100


def microseconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(11):
        start = time.perf_counter()
        for _ in range(CALLS):
            work()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e6 / CALLS)
    return statistics.median(times)


def in_pytorch() -> dict[str, Callable[[], object]]:
    torch.set_default_device("cuda")
    logits, beams = 3 * torch.randn(ROWS, VOCAB), torch.randn(ROWS, 1)
    query, cache = (
        torch.randn(ROWS, HEADS, 1, HEAD_SIZE),
        torch.randn(2, ROWS, HEADS, KEYS, HEAD_SIZE),
    )
    parents = torch.arange(ROWS) // BEAM * BEAM + torch.randint(BEAM, [ROWS])
    queries, (keys, values) = query.view(BATCH, HEADS, BEAM, HEAD_SIZE), cache[:, :BATCH]
    return {
        "top candidates": lambda: (logits.log_softmax(1) + beams).view(BATCH, -1).topk(2 * BEAM),
        # With no table of ancestors, each step reorders the cache.
        "self-attention": lambda: attend(query, *cache.index_select(1, parents)),
        "source attention": lambda: attend(queries, keys, values),
    }


def main() -> None:
    ours = json.loads(subprocess.check_output([sys.argv[1], "--time"]))
    print(f"{torch.cuda.get_device_name()}, batch {BATCH}, beam {BEAM}, float32")
    for name, work in in_pytorch().items():
        theirs = microseconds(work)
        print(f"{name:17}{ours[name]:7.1f} us; PyTorch {theirs:.1f} us, {theirs / ours[name]:.1f}x")
    bandwidth = ours["bytes a microsecond"]
    read = 4 * ROWS * VOCAB / bandwidth
    print(f"One read of the logits takes {read:.1f} us, at {bandwidth / 1e3:.0f} GB/s")


if __name__ == "__main__":
    main()
