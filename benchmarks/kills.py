"""Kill a writer at random points of apply, save and recovery: python benchmarks/kills.py [COUNT]"""

import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import skimage.data
import torch
from PIL import Image

from explorable import Session, tools, verify


def write_forever(path, pipe):
    """Say which phase begins, and the head after each committed step."""
    while True:
        os.write(pipe, b"recovery\n")
        case = Session.open(path)
        for _ in range(random.randrange(3)):
            os.write(pipe, b"apply\n")
            case.apply(tools.Import(region=(4, 4, 8, 8), source=case.pixels()[::-1]))
            os.write(pipe, case.history.head.encode() + b"\n")
        os.write(pipe, b"save\n")
        case.close()


def kill_once(path, phase, delay):
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            write_forever(path, writer)
        finally:
            os._exit(1)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        said = []
        for line in pipe:
            said.append(line.strip())
            if said[-1] == phase:
                break
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
        if os.waitpid(child, 0)[1] != signal.SIGKILL:
            sys.exit("the writer failed by itself")
        said += pipe.read().split()
    return [line for line in said if len(line) == 64], [line for line in said if len(line) < 64][-1]


def main(count):
    torch.set_num_threads(1)  # Threads do not survive a fork.
    random.seed(0)
    phases, committed = Counter(), []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "case.xsr")
        Image.fromarray(skimage.data.camera()[100:116, 200:216]).save(Path(folder, "e.png"))
        Session.create(Path(folder, "e.png"), path, model="none").close()
        for _ in range(count):
            phase = random.choice(["recovery", "apply", "save"])
            heads, ended_in = kill_once(path, phase, 10 ** random.uniform(-3.7, -1.5))
            committed += heads
            phases[ended_in] += 1
            result = verify(path)
            with Session.open(path, read_only=True) as case:
                lost = set(committed) - set(case.history.digests)
            if lost or not result.ok:
                sys.exit(f"{len(lost)} steps lost after a kill in {ended_in}: {result.lines()}")
    print(f"{count} kills ({dict(phases)}): 0 of {len(committed)} committed steps lost")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 500)
