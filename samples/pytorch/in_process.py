"""Profiles from inside Python, with no launcher. It needs the lightgap package.

python samples/pytorch/in_process.py
"""

import argparse
import importlib

ELEMENTS = 1 << 26
SIDE = 4096


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--late", action="store_true", help="import lightgap only after CUDA has started")
    if not parser.parse_args().late:
        importlib.import_module("lightgap")

    import torch
    from transformer import DEVICE, nvtx_range, start_device

    start_device()
    matrix = torch.randn(SIDE, SIDE, dtype=torch.bfloat16, device=DEVICE)
    vector = torch.zeros(ELEMENTS, device=DEVICE)

    import lightgap

    with lightgap.profile(output="product", force_overwrite=True) as recording, nvtx_range("product"):
        for _ in range(10):
            torch.mm(matrix, matrix)
    print(recording.report)

    # Each element is read and written once.
    report = lightgap.bench(lambda: vector.add_(1), bytes=2 * vector.nbytes)
    report.save("addition.json")
    print(report)


if __name__ == "__main__":
    main()
