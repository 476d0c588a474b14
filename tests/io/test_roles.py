"""Totals and annotations are told from data by their names and by their values, and data stay data."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corrgraph.io import read_file

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=30)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("roles") / "table.csv"

    def read(table, **options):
        path.write_text(table if isinstance(table, str) else table.to_csv())
        return read_file(path, **options)

    return read


def genes(seed=0, n_genes=60, n_samples=6):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(np.exp(rng.normal(5, 1.5, (n_genes, 1)) + rng.normal(0, 0.3, (n_genes, n_samples))))
    names = pd.Index([f"g{k}" for k in range(n_genes)], name="gene")
    return pd.DataFrame(counts, names, [f"s{k}" for k in range(n_samples)])


GENES = genes()
MICE = (GENES.T.iloc[:, :40].T / 7).round(2).set_axis(list("uvwxyz"), axis=1).rename_axis("mouse")
RNG = np.random.default_rng(1)


def with_rows(table, first=False, **rows):
    parts = [table, pd.DataFrame(rows).T]
    return pd.concat(parts[::-1] if first else parts).rename_axis(table.index.name)


def assert_data(reading, table):
    expected = table.T if table.index.name == "gene" else table
    pd.testing.assert_frame_equal(reading.matrix, expected.astype(float), check_names=False)


POSITIONS = np.sort(RNG.integers(10**6, 10**8, (2, 30))).ravel()
EXTRAS = {
    "total and mean": GENES.assign(Total=GENES.sum(axis=1), Mean=GENES.mean(axis=1).round(1)),
    "totals first": with_rows(GENES, first=True, Assigned=GENES.sum()),
    "in German": with_rows(GENES.assign(Mittelwert=GENES.mean(axis=1).round()), Summe=GENES.sum()),
    "mean and spread": with_rows(GENES, Mean=GENES.mean().round(2), SD=GENES.std().round(2)),
    "unnamed spreads": GENES.assign(
        Streuung=GENES.std(axis=1), VK=100 * GENES.std(axis=1) / GENES.mean(axis=1)
    ),
    "range": GENES.assign(Min=GENES.min(axis=1), Max=GENES.max(axis=1), Median=GENES.median(axis=1)),
    "groups' means": GENES.assign(wt_avg=GENES.iloc[:, :3].mean(axis=1), ko_sd=GENES.iloc[:, 3:].std(axis=1)),
    "named coordinates": GENES.assign(txStart=POSITIONS, txEnd=POSITIONS + 1500),
    "unnamed coordinates": GENES.assign(von=POSITIONS, bis=RNG.permutation(POSITIONS)),
    "statistics": GENES.assign(lfcSE=RNG.random(60), padj=RNG.random(60), t=RNG.normal(size=60)),
    "unnamed statistics": GENES.assign(effect=RNG.normal(size=60), chance=RNG.random(60)),
    "a constant": GENES.assign(organism=9606),
    "a rank": GENES.assign(Rang=RNG.permutation(60) + 1),
    "HTSeq": with_rows(GENES, first=True, __no_feature=GENES.iloc[3] * 99, __ambiguous=GENES.iloc[4]),
    "STAR": with_rows(GENES, first=True, N_unmapped=GENES.iloc[3] * 99, N_noFeature=GENES.iloc[4]),
    "injection order": MICE.assign(**{"Injection order": 3 * RNG.permutation(40)}),
    "unnamed order": MICE.assign(Messfolge=RNG.permutation(40)),
    "seconds": MICE.assign(t=np.arange(40) / 4),
    "total of variables": MICE.assign(Gesamt=MICE.sum(axis=1).round(2)),
    "describe": pd.concat([MICE, MICE.describe()]).rename_axis("mouse"),
    "detection limits": with_rows(MICE, LOD=(MICE.min() / 3).round(2)),
    "ranks with ties": GENES.assign(Rank=(GENES.sum(axis=1) // 50).rank()),
    "mean of samples": with_rows(MICE, Moyenne=MICE.mean().round(2), Écart=MICE.std().round(2)),
}


@pytest.mark.parametrize("extra", EXTRAS)
def test_extras_are_set_aside_and_named(read, extra):
    table = EXTRAS[extra]
    data = GENES if table.index.name == "gene" else MICE
    reading = read(table, variables="rows" if data is GENES else "columns")
    assert_data(reading, data)
    names = {*table.index, *table.columns} - {*data.index, *data.columns}
    assert names == {*reading.sample_annotations, *reading.variable_annotations}
    assert all(name in reading.account for name in names)


@pytest.mark.parametrize(
    "table",
    [
        MICE.assign(
            Protein=RNG.integers(3, 8, 40), Cells=RNG.integers(0, 999, 40), Days=RNG.integers(2, 9, 40)
        ),
        MICE.assign(Time=RNG.integers(200, 900, 40)),
        MICE.assign(both=MICE["y"] + MICE["z"]),  # a sum of a few may be a measurement
        MICE.assign(**{"Total protein": RNG.random(40).round(3), "SD": RNG.random(40).round(3)}),
        MICE.rank(method="first").astype(int),
        GENES.rename(index={"g0": "MAX", "g59": "SUM"}).assign(s6=0),
        (GENES / np.linspace(1, 2, 6)).round(3).rename(columns={"s0": "reference 1"}),
    ],
)
def test_data_that_resemble_extras_are_kept(read, table):
    assert_data(read(table, variables="rows" if table.index.name == "gene" else "columns"), table)


def test_samples_named_by_letters_are_no_statistics(read):
    lettered = GENES.set_axis(list("ABCDEF"), axis=1)
    assert_data(read(lettered.assign(padj=np.linspace(0, 1, 60) ** 2)), lettered)


@pytest.mark.parametrize("code", ["..", ":", "***"])
def test_gaps_as_statistical_offices_write_them(read, code):
    matrix = read(f"year,x,y\n2001,1.5,{code}\n2002,2.5,3\n2003,0.5,4\n").matrix
    np.testing.assert_array_equal(matrix["y"], [np.nan, 3, 4])


def test_an_amount_in_the_first_column_is_no_label(read):
    reading = read("Protein,Fat,Fibre\n12,1.5,3\n7,2.5,1\n30,0.5,2\n9,4,4\n")
    assert reading.matrix["Protein"].tolist() == [12, 7, 30, 9]


@pytest.mark.parametrize(
    ("table", "name"),
    [
        (GENES.set_axis(list("uvwxyz"), axis=1).assign(size=RNG.integers(300, 9000, 60)), "size"),
        (GENES.assign(mean_all_tissues=GENES["s0"] + GENES["s4"] // 3), "mean_all_tissues"),
        (with_rows(GENES, first=True, Mean=GENES.iloc[7] + 1), "Mean"),
        (with_rows(GENES, first=True, **{"Total reads": GENES.sum() + 5000}), "Total reads"),
    ],
)
def test_a_doubtful_line_is_named_and_the_user_decides(read, table, name):
    with pytest.raises(ValueError, match=f"(?s)'{name}' is in doubt.*annotations=.*measurements="):
        read(table)
    assert_data(read(table, annotations=name), table.drop(index=name, columns=name, errors="ignore"))
    assert_data(read(table, measurements=name), table)


def test_results_of_a_test_are_no_samples(read):
    with pytest.raises(ValueError, match="no measurements: baseMean, log2FoldChange"):
        read("gene,baseMean,log2FoldChange,lfcSE,padj\nA,10.5,1.2,0.3,0.01\nB,3.5,-2,0.4,0.5\n")


@pytest.mark.parametrize("classes", ["sick,sick,well,well,well,sick", "0,0,1,1,1,0"])
def test_a_row_of_classes_shows_where_the_samples_are(read, classes):
    reading = read(f"Samples,a,b,c,d,e,f\nClass,{classes}\nurea,1.5,2,3,4,5,2\nalanine,2,3.5,1,7,2,2\n")
    assert list(reading.matrix) == ["urea", "alanine"] and list(reading.sample_annotations) == ["Class"]


def test_an_unknown_row_of_text_under_samples_leaves_the_question_open(read):
    table = "Samples,a,b,c,d\n{},u,u,v,v\nurea,1.5,2,3,4\nalanine,2,3.5,1,7\n"
    with pytest.raises(ValueError, match="could be in rows"):
        read(table.format("Diet"))
    assert list(read(table.format("Units")).matrix) == list("abcd")


@pytest.mark.parametrize("corner", ["sasdate", "Monat"])
def test_a_row_of_codes_above_dates(read, corner):
    rows = [
        f"{month}/1/{year},{month / 7},{year % month / 4}" for year in (1990, 1991) for month in range(1, 13)
    ]
    reading = read("\n".join([f"{corner},x,y", "Transform:,5,2", *rows]))
    assert reading.matrix.index.equals(pd.date_range("1990", periods=24, freq="MS"))
    assert reading.variable_annotations["Transform:"].tolist() == [5, 2]


def test_mothur(read):
    matrix = read("label\tGroup\tnumOtus\tOtu1\tOtu2\n0.03\tF3\t2\t5\t0\n0.03\tF4\t2\t1\t9\n").matrix
    assert matrix.to_dict("index") == {"F3": {"Otu1": 5, "Otu2": 0}, "F4": {"Otu1": 1, "Otu2": 9}}


def test_dia_nn(read):
    areas = (GENES * 1000.5).rename_axis("Protein.Group")
    counts = pd.DataFrame({"Protein.Names": "X", "N.Sequences": RNG.integers(1, 30, 60)}, areas.index)
    np.testing.assert_array_equal(read(counts.join(areas)).matrix, areas.T)


MAXQUANT = """Protein IDs,Majority protein IDs,Score,Peptides a,Peptides b,Intensity,Intensity a,Intensity b,\
LFQ intensity a,LFQ intensity b,Reverse,Potential contaminant
P1,P1,3.5,1,2,30,10,20,11,0
CON__P2,CON__P2,9.5,1,1,7,3,4,5,6,,+
REV__P3,REV__P3,1.5,1,1,3,1,2,3,4,+
P4;P5,P4,2.5,3,4,90,40,50,44,55
"""


def test_maxquant(read):
    reading = read(MAXQUANT)
    pd.testing.assert_frame_equal(
        reading.matrix, pd.DataFrame({"P1": [11, np.nan], "P4;P5": [44.0, 55]}, ["a", "b"])
    )
    assert list(reading.variable_annotations) == ["Majority protein IDs", "Score", "Intensity"]
    assert read(MAXQUANT, values="Intensity").matrix["P1"].tolist() == [10, 20]
    assert read(MAXQUANT, values="Peptides").matrix["P1"].tolist() == [1, 2]
    with pytest.raises(ValueError, match="Choose from Peptides, Intensity, LFQ intensity"):
        read(MAXQUANT, values="iBAQ")


def test_families_of_an_unknown_program(read):
    table = "gene,a_count,b_count,a_TPM,b_TPM\nX,1,2,0.5,1.5\nY,7,3,3.5,2.5\n"
    with pytest.raises(ValueError, match=r"several measurements.*count, TPM.*values="):
        read(table)
    assert read(table, values="tpm").matrix["Y"].to_dict() == {"a": 3.5, "b": 2.5}
    assert len(read(table.replace("count", "ctrl").replace("TPM", "drug")).matrix) == 4


def test_metaphlan(read):
    genus = "k__B|p__F|c__C|o__O|f__F|g__G"
    lineage = [genus.rsplit("|", k)[0] for k in range(6)]
    rows = [f"{taxon}\t90\t100" for taxon in lineage] + [f"{genus}|s__x\t60\t1", f"{genus}|s__y\t30\t99"]
    text = "\n".join(["#mpa_v3", "clade_name\ta\tb", "UNKNOWN\t10\t0", *rows, f"{genus}|s__y|t__1\t30\t99\n"])
    assert read(text).matrix.to_dict("list") == {f"{genus}|s__x": [60, 1], f"{genus}|s__y": [30, 99]}
    assert list(read(text, values="genus").matrix) == [genus]


def test_the_account_shows_the_last_names_too(read):
    assert "Variables: g0, g1, g2, ..., g57, g58, g59" in read(GENES).account


KINDS = {
    "noise": lambda rng, shape: rng.normal(size=shape).round(2),
    "counts": lambda rng, shape: genes(rng, *shape).to_numpy(),
    "sparse counts": lambda rng, shape: rng.poisson(rng.gamma(0.5, 2, (shape[0], 1)), shape),
    "scores": lambda rng, shape: rng.integers(1, 6, shape),
    "prices": lambda rng, shape: (100 * np.exp(rng.normal(0, 0.01, shape).cumsum(axis=1))).round(2),
}


@st.composite
def tables(draw, kinds=tuple(KINDS)):
    """Measurements under names that say nothing, so that only the values can be judged."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.integers(12, 120)), draw(st.integers(10, 30))
    names = [["".join(rng.choice(list("bcfhjkqwxz"), 9)) for _ in range(size)] for size in shape]
    return pd.DataFrame(
        KINDS[draw(st.sampled_from(kinds))](rng, shape), pd.Index(names[0], name="gene"), names[1]
    )


@seeded
@given(table=tables())
def test_measurements_are_never_set_aside(read, table):
    assert_data(read(table), table)
    assert_data(read(turned := table.T.rename_axis("subject")), turned)


@seeded
@given(
    table=tables(["noise", "counts", "prices"]),
    statistics=st.lists(st.sampled_from(["sum", "mean", "std"]), min_size=1, unique=True),
    first=st.booleans(),
    as_rows=st.booleans(),
)
def test_summaries_are_found_under_any_name(read, table, statistics, first, as_rows):
    lines = table if as_rows else table.T
    extras = {name[::-1]: lines.agg(name).round(3) for name in statistics}
    extended = with_rows(lines, first, **extras)
    assert_data(read(extended if as_rows else extended.T.rename_axis("gene")), table)


def test_humann(read):
    text = "# Pathway\ta\tb\nUNMAPPED\t9\t8\nPWY-1\t3\t4\nPWY-1|g__A.s__A_b\t2\t4\nPWY-1|unclassified\t1\t0\n"
    assert read(text).matrix.to_dict("list") == {"PWY-1": [3, 4]}
    assert len(read(text, values="species").matrix.columns) == 2


def test_intervals_and_columns_of_dashes_are_no_samples(read):
    text = "gene,code,a_FPKM,a_conf_lo,a_conf_hi,b_FPKM\nX,-,1.5,1,2,7\nY,-,3.5,2,4,1\n"
    assert list(read(text).matrix.index) == ["a_FPKM", "b_FPKM"]


def test_years_are_samples_and_blank_labels_are_completed(read):
    rows = [",Peru,3,5,1,2.5", ",Chad,4,2,9,7", "Ontario,Canada,1,8,3,3"]
    matrix = read("\n".join(["Province,Country,1990,1991,1992,1993", *rows])).matrix
    assert list(matrix) == ["Peru", "Chad", "Ontario Canada"] and matrix.index[0] == "1990"


def test_codes_for_gaps(read):
    text = "mouse,x,y\na,1.5,{}\nb,-2,3\nc,4,-60\nd,{},1\n"
    few = read(text.format(-99.99, -99.99))
    assert few.matrix.notna().all(axis=None) and "missing=" in few.account
    text += "".join(f"m{k},{k * k % 7}.5,{k**3 % 11}.25\n" for k in range(25))
    assert read(text.format(-99.99, -99.99)).matrix.isna().sum().sum() == 2
    assert read(text.format(-99, 0)).matrix.loc["a", "y"] == -99
    with pytest.raises(ValueError, match=r"(?s)'ND' in row 2.*missing="):
        read(text.format("ND", "-200.0"))
    assert read(text.format("ND", "-200.0"), missing=["ND", "-200"]).matrix.isna().sum().sum() == 2
