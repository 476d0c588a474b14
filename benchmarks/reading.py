"""Does reading a table ten times as large take ten times as long?

    python benchmarks/reading.py

Prints the CPU seconds of `read_file` for CSV files of normal noise with four decimals. Each round reads
the small file ten times and the large one once, so that both meet the same load on the machine.
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from corrgraph.io import read_file

ROUNDS = 3
CASES = [  # where the variables are, then the small and the large table as samples by variables
    ("columns", (30, 25_000), (30, 250_000)),
    ("rows", (30, 25_000), (30, 250_000)),
    ("columns", (300, 2_500), (3_000, 2_500)),
]


def write_table(path, shape, variables):
    values = np.random.default_rng(0).standard_normal(shape)
    rows, columns = ([f"{letter}{k}" for k in range(size)] for letter, size in zip("sv", shape, strict=True))
    if variables == "rows":
        values, rows, columns = values.T, columns, rows
    with path.open("w") as file:
        print("", *columns, sep=",", file=file)
        for name, row in zip(rows, values.round(4), strict=True):
            print(name, ",".join(map(str, row.tolist())), sep=",", file=file)
    return path


def seconds(path, variables, repeats):
    start = time.process_time()
    for _ in range(repeats):
        read_file(path, variables)
    return (time.process_time() - start) / repeats


def main():
    print("| Variables in | Small | Time | Large | Time | Ratio |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for variables, *shapes in CASES:
            small, large = (write_table(Path(folder, f"{k}.csv"), shapes[k], variables) for k in range(2))
            rounds = [(seconds(small, variables, 10), seconds(large, variables, 1)) for _ in range(ROUNDS)]
            times = np.median(rounds, axis=0)
            cells = " | ".join(f"{n:,} x {p:,} | {t:.2f} s" for (n, p), t in zip(shapes, times, strict=True))
            print(f"| {variables} | {cells} | {times[1] / times[0]:.1f} |")


if __name__ == "__main__":
    main()
