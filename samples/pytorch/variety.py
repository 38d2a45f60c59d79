"""Runs kernels of many kinds: a transformer's training and decoding steps, a convolutional network, and
FP64 and special-function arithmetic.

lightgap run --group-by range -- python samples/pytorch/variety.py
"""

import argparse
from typing import Callable

import torch
from torch import nn
from transformer import DEVICE, ON_GPU, Decoder, Trainer, new_model, nvtx_range, start_device, synchronise

Step = Callable[[], object]


def convolution() -> Step:
    layers: list[nn.Module] = []
    for inputs, outputs in (3, 64), (64, 128), (128, 256):
        layers += [
            nn.Conv2d(inputs, outputs, 3, padding=1),
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.MaxPool2d(2),
        ]
    network = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(256, 10)).to(DEVICE)
    images = torch.randn((32, 3, 128, 128) if ON_GPU else (2, 3, 8, 8), device=DEVICE)
    return lambda: network(images).square().mean().backward()


def arithmetic(functions: list[Callable[[torch.Tensor], torch.Tensor]], precision: torch.dtype) -> Step:
    side = 2048 if ON_GPU else 8
    values = 0.1 + 0.8 * torch.rand(side, side, dtype=precision, device=DEVICE)
    return lambda: [function(values) for function in functions]


# All are built into PyTorch. Others, such as lgamma, are compiled at their first call.
SPECIAL_FUNCTIONS = [torch.sin, torch.exp, torch.log, torch.tanh, torch.erf, torch.rsqrt, torch.sigmoid]

KINDS: dict[str, Callable[[], Step]] = {
    "training": lambda: Trainer(new_model()).step,
    "decoding": lambda: Decoder(use_graph=False).step,
    "convolution": convolution,
    "fp64": lambda: arithmetic([lambda x: x @ x, lambda x: x.pow(x), *SPECIAL_FUNCTIONS], torch.float64),
    "special-functions": lambda: arithmetic([lambda x: x.pow(x), *SPECIAL_FUNCTIONS], torch.float32),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=3, help="steps of each kind after the first (default 3)")
    parser.add_argument("--kind", choices=KINDS, action="append", help="only this kind; repeats")
    parser.add_argument("--cudnn-benchmark", action="store_true", help="let cuDNN time its algorithms")
    arguments = parser.parse_args()

    start_device()
    torch.backends.cudnn.benchmark = arguments.cudnn_benchmark
    steps = {kind: KINDS[kind]() for kind in arguments.kind or KINDS}
    for step in steps.values():
        step()
    synchronise()
    # With --profile-from-start off, the set-up and the first steps stay out of the report.
    if ON_GPU:
        torch.cuda.profiler.start()
    for kind, step in steps.items():
        with nvtx_range(kind):
            for _ in range(arguments.steps):
                step()
        synchronise()
        print(f"{kind} {arguments.steps}", flush=True)


if __name__ == "__main__":
    main()
