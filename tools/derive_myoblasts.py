"""Rebuild the myoblast example from the R package HSMMSingleCell.

Needs ``pip install rdata``. Run it from the repository root with the package's ``data`` folder:

    python tools/derive_myoblasts.py /usr/lib/R/site-library/HSMMSingleCell/data
"""

import sys
from pathlib import Path

import numpy as np
import rdata

N_GENES = 4000
SHEET_COLUMNS = {
    "Hours": "hours",
    "Media": "medium",
    "Mapped.Fragments": "mapped_fragments",
    "Pseudotime": "pseudotime",
    "State": "state",
}


def main(folder):
    fpkm, genes, sheet = (
        rdata.read_rda(folder / f"{name}.rda")[name]
        for name in ("HSMM_expr_matrix", "HSMM_gene_annotation", "HSMM_sample_sheet")
    )
    symbols = genes.loc[genes["biotype"] == "protein_coding", "gene_short_name"].astype(str)
    symbols = symbols.drop_duplicates(keep=False)
    fpkm = fpkm.to_pandas().loc[symbols.index].set_axis(symbols).T
    best = sorted(fpkm.mean().nlargest(N_GENES).index)
    np.log2(fpkm[best] + 1).to_csv(
        "datasets/myoblasts.csv.gz",
        index_label="sample",
        float_format=lambda value: f"{round(value, 2):g}",
        compression={"method": "gzip", "mtime": 0},  # no date, so a rerun gives the same bytes
    )
    sheet = sheet.loc[fpkm.index, list(SHEET_COLUMNS)].rename(columns=SHEET_COLUMNS)
    sheet.round(2).to_csv("datasets/myoblasts_samples.csv", index_label="sample")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
