"""The backbone and the modules against curated biology, beside Pearson, mutual rank, CLR and WGCNA.

    pip download --no-deps pymodulon==0.2.1
    python benchmarks/biology.py pymodulon-0.2.1-py3-none-any.whl [--human org.Hs.eg.sqlite]

That package holds expression compendia of three bacteria, with their operons and regulons. `--human` adds the
bundled myoblasts, with the GO processes of Bioconductor's org.Hs.eg.db. WGCNA needs R; see `wgcna.py`.
"""

import argparse
import gzip
import io
import json
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
from scipy import special, stats
from wgcna import wgcna

from corrgraph import CorrelationScreen, analysis, datasets

BACTERIA = {"E. coli": "ecoli", "S. aureus": "staph", "B. subtilis": "bsub"}
LARGEST_SET = 100  # larger regulons are those of global regulators, and say little about a pair
EDGES_PER_GENE = 50  # that are ranked; the other pairs count as in random order
SIGNED_POWER = 12  # WGCNA's usual one for signed networks


def as_sets(table, name, member, genes):
    grouped = table[table[member].isin(genes)].dropna(subset=name).groupby(name)[member].agg(set)
    return {key: members for key, members in grouped.items() if 2 <= len(members) <= LARGEST_SET}


def bacterium(wheel, short_name):
    """The expression, samples by genes, and the curated sets of each kind."""
    with zipfile.ZipFile(wheel) as archive:
        stored = json.loads(
            gzip.decompress(archive.read(f"pymodulon/data/objects/{short_name}_data.json.gz"))
        )
    X, genes, regulation = (
        pd.read_json(io.StringIO(text))
        for text in (stored.get("X") or stored["log_tpm"], stored["gene_table"], stored["trn"])
    )
    operons = as_sets(genes.reset_index(names="gene"), "operon", "gene", X.index)
    return X.T, {"operons": operons, "regulons": as_sets(regulation, "regulator", "gene_id", X.index)}


def myoblasts(database):
    query = "select distinct go_id, symbol from go_bp_all join gene_info using (_id) where evidence != 'IEP'"
    with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection:
        table, X = pd.read_sql(query, connection), datasets.load_myoblasts()
    return X, {"GO": as_sets(table, "go_id", "symbol", X.columns)}


def linked(genes, sets):
    """Which pairs share a set."""
    member = np.array([genes.isin(members) for members in sets.values()], np.float32)
    return member.T @ member > 0


def area(ranked, true, judged):
    """The area under the precision-recall curve, of the pairs that can be judged."""
    hits = true[ranked][judged[ranked]]
    n_true, n_judged = np.count_nonzero(true & judged) // 2, np.count_nonzero(judged) // 2
    missed = np.arange(1, n_true - hits.sum() + 1)
    places = np.r_[
        np.flatnonzero(hits) + 1, len(hits) + missed * (n_judged - len(hits)) / max(len(missed), 1)
    ]
    return np.mean(np.arange(1, n_true + 1) / places)


def best_pairs(scores):
    first, second = np.triu_indices(len(scores), 1)
    order = np.argsort(-scores[first, second], kind="stable")[: EDGES_PER_GENE * len(scores)]
    return first[order], second[order]


def clr(X):
    """The context likelihood of relatedness, on the mutual information of a Gaussian copula."""
    squares = np.corrcoef(special.ndtri(X.rank() / (len(X) + 1)).T) ** 2
    information = -np.log1p(-np.minimum(squares, 0.9999))
    np.fill_diagonal(information, 0)
    above = np.maximum(stats.zscore(information, axis=1), 0)
    return np.hypot(above, above.T)


def topological_overlap(correlations):
    """What signed WGCNA clusters."""
    adjacency = ((1 + correlations) / 2) ** SIGNED_POWER
    np.fill_diagonal(adjacency, 0)
    totals = adjacency.sum(1)
    return (adjacency @ adjacency + adjacency) / (np.minimum.outer(totals, totals) + 1 - adjacency)


def rankings(X):
    correlations = np.corrcoef(X.T)
    ranks = stats.rankdata(-correlations, axis=1)
    scores = {"Pearson": np.abs(correlations), "Mutual rank": -ranks * ranks.T}
    scores |= {"WGCNA": topological_overlap(correlations), "CLR": clr(X)}
    edges = CorrelationScreen(control="fdr").fit(X).backbone(2 * EDGES_PER_GENE).edges()
    edges = edges.head(EDGES_PER_GENE * X.shape[1])
    own = tuple(X.columns.get_indexer(edges[end]) for end in ("source", "target"))
    return {name: best_pairs(values) for name, values in scores.items()} | {"corrgraph": own}


def n_enriched(labels, sets):
    """The sets of five or more for which some module is enriched, with three or more of their members."""
    table = analysis.enrichment(
        labels, {name: members for name, members in sets.items() if len(members) >= 5}
    )
    return table.query("pvalue_adjusted <= 0.05 and overlap >= 3")["set"].nunique()


def measure(name, X, truths):
    """A row for the edges and one for the modules, for each kind of set."""
    X = X.loc[:, X.std() > 0]
    ranked, own = rankings(X), analysis.communities(CorrelationScreen().fit(X))
    modules = {"WGCNA": pd.Series(wgcna(X, SIGNED_POWER, "signed")[0], X.columns), "corrgraph": own}
    for kind, sets in truths.items():
        true = linked(X.columns, sets)
        judged = np.outer(true.diagonal(), true.diagonal()) & ~np.eye(len(true), dtype=bool)
        if kind == "regulons":  # the genes of one operon are too easy
            judged &= ~linked(X.columns, truths["operons"])
        areas = {method: area(pairs, true, judged) for method, pairs in ranked.items()}
        edges = {"CLR's area": areas["CLR"]} | {
            method: value / areas["CLR"] for method, value in areas.items()
        }
        counts = {f"{method}: sets": n_enriched(labels, sets) for method, labels in modules.items()}
        counts |= {f"{method}: modules": labels.max() + 1 for method, labels in modules.items()}
        yield pd.Series(edges, name=f"{name} {kind}"), pd.Series(counts, name=f"{name} {kind}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("wheel")
    parser.add_argument("--human")
    arguments = parser.parse_args()
    data = {name: bacterium(arguments.wheel, short_name) for name, short_name in BACTERIA.items()}
    data |= {"Myoblasts": myoblasts(arguments.human)} if arguments.human else {}
    rows = [row for name, (X, truths) in data.items() for row in measure(name, X, truths)]
    edges, modules = (pd.DataFrame(part) for part in zip(*rows, strict=True))
    edges.loc["Geometric mean"] = stats.gmean(edges)
    print(edges.round(3).to_string(), modules.to_string(), sep="\n\n")


if __name__ == "__main__":
    main()
