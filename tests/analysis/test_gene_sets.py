"""Enrichment against SciPy, and the names that it gives."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from corrgraph import analysis

GENES = [f"G{k}" for k in range(400)]
LABELS = pd.Series(np.repeat([0, 1, 2, -1], [150, 40, 10, 200]), GENES)
SETS = {"large": GENES[20:170], "=small": [*GENES[150:175], "absent"], "even": GENES[:380:2], "unseen": ["x"]}


@pytest.mark.parametrize("control", ["fwer", "fdr"])
def test_pvalues_are_fishers(control):
    table, background = analysis.enrichment(LABELS, SETS, control=control), {*GENES[20:175], *GENES[:380:2]}
    assert table["pvalue"].is_monotonic_increasing and len(table) == 6
    for row in table.itertuples():
        module, members = background & {*LABELS.index[row.community == LABELS]}, background & {*SETS[row.set]}
        assert set(row.members) == module & members and row.overlap == len(row.members)
        assert (row.community_size, row.set_size) == (len(module), len(members))
        expected = stats.hypergeom.sf(row.overlap - 1, len(background), len(members), len(module))
        assert row.pvalue == pytest.approx(expected, rel=1e-9, abs=0)
    all_nine = np.r_[table["pvalue"], np.ones(3)]
    adjusted = stats.false_discovery_control(all_nine) if control == "fdr" else -np.expm1(-9 * all_nine)
    np.testing.assert_allclose(table["pvalue_adjusted"], np.maximum(adjusted, all_nine)[:6], rtol=1e-9)


def test_modules_are_named_by_their_best_significant_set():
    named = analysis.named_communities(LABELS, SETS)
    assert named.cat.categories.tolist() == ["0: large", "1: =small", "2"]
    assert named.cat.codes.tolist() == LABELS.tolist()
    assert analysis.named_communities(LABELS * 0 - 1, SETS).isna().all()


def test_names_match_across_case_versions_numbers_and_probes():
    names = ["Trp53", "ENSG00000141510.16", 7157, "dl", "Dl", "Trp53", None]
    sets = {"all": ["TRP53", "ENSG00000141510", "7157", "dl"]}
    assert analysis.enrichment(pd.Series(0, names), sets)["members"].tolist() == [names[:4]]


@pytest.mark.parametrize(
    ("sets", "error", "message"),
    [
        ({"p53": ["TP53"]}, ValueError, r"\(TP53\) names a variable \(G0"),
        ({"G1": ["p53"]}, ValueError, "swap"),
        ({}, ValueError, "there is none"),
        ("sets.gmt", TypeError, "read_gene_sets"),
        ({"p53": "G1"}, TypeError, "dict of lists"),
    ],
)
def test_bad_sets_are_explained(sets, error, message):
    with pytest.raises(error, match=message):
        analysis.enrichment(LABELS, sets)
