"""Trains a small transformer for some steps. Under torchrun, the ranks share their gradients.

lightgap run -- python samples/pytorch/train.py
"""

import argparse
import math
import os
import time

import torch
from transformer import ON_GPU, Trainer, new_model, start_device, synchronise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--steps", type=int, default=10, help="steps after the first (default 10)")
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop early after this long")
    parser.add_argument("--compile", action="store_true", help="use torch.compile, which tunes its kernels")
    arguments = parser.parse_args()

    start_device(int(os.environ.get("LOCAL_RANK", 0)))
    model = new_model()
    distributed = "TORCHELASTIC_RUN_ID" in os.environ
    if distributed:
        torch.distributed.init_process_group("nccl" if ON_GPU else "gloo")
        model = torch.nn.parallel.DistributedDataParallel(model)
    trainer = Trainer(torch.compile(model) if arguments.compile else model)

    # With --profile-from-start off, the set-up and the first step stay out of the report.
    loss = trainer.step()
    first_loss = loss.item()
    if ON_GPU:
        torch.cuda.profiler.start()
    start = time.monotonic()
    steps = 0
    while steps < arguments.steps and time.monotonic() - start < arguments.seconds:
        loss = trainer.step()
        steps += 1
    synchronise()
    if os.environ.get("RANK", "0") == "0":
        print(f"steps {steps}\nseconds {time.monotonic() - start}")
        print(f"first_loss {first_loss}\nlast_loss {loss.item()}")
    if distributed:
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
