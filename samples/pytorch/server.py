"""A server in the manner of vLLM: a parent that never touches CUDA, and two workers that decode with
CUDA graphs until they are told to stop. Each prints its throughput and p99 step latency once a second.

lightgap run --dormant -- python samples/pytorch/server.py &
lightgap attach $! --duration 10s
"""

import argparse
import math
import multiprocessing
import os
import signal
import sys
import time

WORKERS = 2
REPORT_PERIOD_S = 1


def say(line: str) -> None:
    """In one write, so that the workers' lines do not mix."""
    os.write(sys.stdout.fileno(), f"{line}\n".encode())


def serve(rank: int, lifetime_s: float) -> None:
    os.environ.update(RANK=str(rank), WORLD_SIZE=str(WORKERS))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    parent = os.getppid()
    from transformer import Decoder, start_device

    start_device(rank)
    decoder = Decoder(use_graph=True)
    decoder.step()
    say(f"worker {rank}: ready, pid {os.getpid()}")

    start = now = time.monotonic()
    while now - start < lifetime_s and os.getppid() == parent:
        period_start, tokens, steps_s = now, 0, []
        while now - period_start < REPORT_PERIOD_S:
            tokens += len(decoder.step())
            step_start, now = now, time.monotonic()
            steps_s.append(now - step_start)
        p99_ms = 1000 * sorted(steps_s)[len(steps_s) * 99 // 100]
        say(f"worker {rank}: {tokens / (now - period_start):.0f} tokens/s, p99 step {p99_ms:.3f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("seconds", type=float, nargs="?", default=math.inf, help="default: until Ctrl-C")
    lifetime_s = parser.parse_args().seconds

    say(f"server: pid {os.getpid()}")
    spawn = multiprocessing.get_context("spawn")
    workers = [spawn.Process(target=serve, args=(rank, lifetime_s)) for rank in range(WORKERS)]
    for worker in workers:
        worker.start()

    def stop(*_: object) -> None:
        for worker in workers:
            worker.terminate()

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    while any(worker.is_alive() for worker in workers):
        if any(worker.exitcode for worker in workers):
            stop()
        time.sleep(0.1)
    sys.exit(1 if any(worker.exitcode for worker in workers) else 0)


if __name__ == "__main__":
    main()
