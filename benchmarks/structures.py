"""Power on modules and on factors, beside that on isolated pairs, for every kind of data.

    python benchmarks/structures.py [--runs 4] [--samples 60 200] [--kinds WORD ...]

A run has 2,000 variables, of which 800 form 400 pairs. The pairs stand alone, or lie in five modules, or each
follows its own mix of five factors; a pair's correlation is the same in all three. A cell has the false edges
over the number promised, among the other 1,200 variables, and the percentage of the pairs that were found.
"""

import argparse

import numpy as np
import pandas as pd
from calibration import PLANTED
from joblib import Parallel, delayed
from scenarios import KINDS, STRUCTURES, draw_structured

from corrgraph import CorrelationScreen

VARIABLES, PAIRS, PROMISED = 2000, 400, 30
UNLINKED = (1 - 2 * PAIRS / VARIABLES) ** 2  # the share of all pairs


def measure(kind, n, structure, runs):
    rng, false, found = np.random.default_rng([n, *kind.encode()]), 0, 0
    for _ in range(runs):
        X, arguments = draw_structured(kind, structure, n, VARIABLES, PAIRS, PLANTED[n], rng)
        linked = CorrelationScreen(-np.expm1(-PROMISED), n_jobs=1).fit(X, **arguments).to_sparse()
        false += linked[2 * PAIRS :, 2 * PAIRS :].nnz / 2 / (PROMISED * UNLINKED) / runs
        found += np.count_nonzero(linked.diagonal(1)[: 2 * PAIRS : 2]) / PAIRS / runs
    return {"kind": kind, "n": n, "structure": structure, "false": false, "power": found}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=4)
    parser.add_argument("--samples", type=int, nargs="*", choices=PLANTED, default=list(PLANTED))
    parser.add_argument("--kinds", nargs="*", default=[""], help="only those with these words in their names")
    arguments = parser.parse_args()
    kinds = [kind for kind in KINDS if any(word in kind for word in arguments.kinds)]
    cases = [(kind, n, structure) for kind in kinds for n in arguments.samples for structure in STRUCTURES]
    table = pd.DataFrame(Parallel(-1)(delayed(measure)(*case, arguments.runs) for case in cases))
    table["cell"] = table["false"].map("{:.1f}".format) + " / " + (100 * table["power"]).map("{:.0f}".format)
    print(table.pivot_table("cell", "kind", ["n", "structure"], "first", sort=False).to_string())

    alone = table.groupby(["kind", "n"])["power"].transform("first")
    # Where few pairs are found at all, the ratio of two powers is mostly chance.
    table["kept"] = (table["power"] / alone).where(alone >= 0.3)
    summary = table.groupby(["n", "structure"], sort=False).agg(
        power=("power", "mean"),
        kinds_compared=("kept", "count"),
        keep_95_percent=("kept", lambda kept: (kept >= 0.95).sum()),
        least_kept=("kept", "min"),
        median_false=("false", "median"),
        over_twice=("false", lambda false: (false > 2).sum()),
        most_false=("false", "max"),
    )
    print(summary.round(2).to_string())


if __name__ == "__main__":
    main()
