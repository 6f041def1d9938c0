"""Times the CUDA log-softmax and top-k beside PyTorch's. tests/cuda/run calls it."""

import json
import statistics
import subprocess
import sys
import time

import torch

BATCH, BEAM, VOCAB, CALLS = 64, 4, 32_000, 100


def pytorch_microseconds() -> float:
    logits = 3 * torch.randn(BATCH * BEAM, VOCAB, device="cuda")
    beams = torch.randn(BATCH * BEAM, 1, device="cuda")
    times = []
    for _ in range(11):
        start = time.perf_counter()
        for _ in range(CALLS):
            (torch.log_softmax(logits, dim=1) + beams).view(BATCH, -1).topk(2 * BEAM)
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e6 / CALLS)
    return statistics.median(times)


def main() -> None:
    ours = json.loads(subprocess.check_output([sys.argv[1], "--time"]))
    theirs, bandwidth = pytorch_microseconds(), ours["bytes_per_microsecond"]
    print(f"{torch.cuda.get_device_name()}, batch {BATCH}, beam {BEAM}, vocabulary {VOCAB}")
    print(f"kerasnmt  {ours['microseconds']:8.1f} us")
    print(f"PyTorch   {theirs:8.1f} us, {theirs / ours['microseconds']:.1f}x as long")
    print(f"one read  {4 * BATCH * BEAM * VOCAB / bandwidth:8.1f} us at {bandwidth / 1e3:.0f} GB/s")


if __name__ == "__main__":
    main()
