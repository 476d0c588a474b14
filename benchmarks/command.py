"""How long does the command take from a file to a report, beside the command of another install?

    python benchmarks/command.py /other/venv/bin/corrgraph expression.csv

Times `screen FILE` with its kernels already compiled, and `screen --example` as on the first run after
installing, with none. The two commands take turns, so that both meet the same load on the machine.
Prints the median wall and CPU seconds, and their ratios. Without a file, only the first run is timed.
"""

import argparse
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time


def seconds(command, words, cache):
    """The wall and CPU time of one run."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache or folder}
        start, used = time.perf_counter(), os.times()
        subprocess.run(
            [*command, "screen", *words, "--out", f"{folder}/results"],
            env=environment,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        return time.perf_counter() - start, sum(os.times()[2:4]) - sum(used[2:4])


def compare(title, commands, words, rounds, cache=None):
    """Without a `cache`, every run compiles."""
    runs = [[seconds(command, words, cache) for command in commands] for _ in range(rounds + bool(cache))]
    for place, clock in enumerate(("wall", "CPU")):
        own, peer = (statistics.median(run[k][place] for run in runs[-rounds:]) for k in range(2))
        print(f"{title}, {clock}: {own:.1f} s, the peer {peer:.1f} s, ratio {own / peer:.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("peer", type=shlex.split, help="the other install's command")
    parser.add_argument("file", nargs="?")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    commands = [[sys.executable, "-m", "corrgraph"], options.peer]
    if options.file:
        with tempfile.TemporaryDirectory() as cache:
            compare(options.file, commands, [options.file], options.rounds, cache)
    compare("First run of the example", commands, ["--example"], options.rounds)


if __name__ == "__main__":
    main()
