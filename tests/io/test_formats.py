"""GCT, GEO, 10x, h5ad and npy files."""

import gzip

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import mmwrite

from corrgraph.io import read_file, read_matrix

GCT_2 = "#1.2\n2\t3\nName\tDescription\ta\tb\tc\np1\tTP53\t1\t2\t3\np2\tMYC\t4\tNA\t6\n"
GCT_3 = "#1.3\n2\t3\t1\t1\nid\tentrez\ta\tb\tc\ndose\tna\t1\t2\t5\np1\t7157\t1\t2\t3\np2\t4609\t4\t\t6\n"
GEO = (
    '!Series_title\t"A study"\n\n!Sample_title\t"one"\t"two"\t"three"\n'
    '!Sample_characteristics_ch1\t"age: 30"\t"sex: f"\t"age: 52"\n'
    '!series_matrix_table_begin\n"ID_REF"\t"a"\t"b"\t"c"\n{}!series_matrix_table_end\n'
)
GEO_ROWS = '"p1"\t1\t2\t3\n"p2"\t4\tnull\t6\n'
COUNTS = np.array([[0, 2, 0], [1, 0, 0], [0, 0, 0], [0, 7, 3]])


def read_text(folder, text, **options):
    (folder / "data.txt.gz").write_bytes(gzip.compress(text.encode()))
    return read_file(folder / "data.txt.gz", **options)


@pytest.mark.parametrize("text", [GCT_2, GCT_3, GEO.format(GEO_ROWS)])
def test_genes_in_rows(tmp_path, text):
    expected = pd.DataFrame({"p1": [1.0, 2, 3], "p2": [4, np.nan, 6]}, index=list("abc"))
    pd.testing.assert_frame_equal(read_text(tmp_path, text).matrix, expected)
    with pytest.raises(ValueError, match="variables in rows"):
        read_text(tmp_path, text, variables="columns")


def test_their_annotations(tmp_path):
    assert list(read_text(tmp_path, GCT_2, labels="Description").matrix) == ["TP53", "MYC"]
    reading = read_text(tmp_path, GCT_3, labels="entrez")
    assert list(reading.matrix) == ["7157", "4609"] and list(reading.sample_annotations["dose"]) == [1, 2, 5]
    samples = read_text(tmp_path, GEO.format(GEO_ROWS), annotations="p1").sample_annotations
    np.testing.assert_array_equal(samples["age"], [30, np.nan, 52])
    assert samples.loc["b", ["sex", "title", "p1"]].tolist() == ["f", "two", 2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (GCT_2.replace("2\t3\nName", "5\t3\nName"), "promises 5 variables"),
        (GCT_2.replace("\t4", "\tfour"), "'four' in row 5, column 3"),
        (GCT_2[:-3], "row 5 has 4 cells"),
        (GEO.format(""), "no data rows"),
        (GEO.format(GEO_ROWS)[:-30], "cut short"),
    ],
)
def test_their_refusals(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_text(tmp_path, text)


def assert_sparse(matrix, expected):
    assert all(isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 for dtype in matrix.dtypes)
    np.testing.assert_array_equal(matrix.sparse.to_dense(), expected)


@pytest.mark.parametrize(("prefix", "genes", "end"), [("", "genes", ""), ("GSM1_", "features", ".gz")])
def test_10x(tmp_path, prefix, genes, end):
    opener = gzip.open if end else open
    with opener(tmp_path / f"{prefix}matrix.mtx{end}", "wb") as file:
        mmwrite(file, sparse.coo_array(COUNTS.T))
    for stem, text in ((genes, b"E1\tNA\nE2\tMYC\nE3\tMYC\n"), ("barcodes", b"a \nb\r\nc\nd\n")):
        with opener(tmp_path / f"{prefix}{stem}.tsv{end}", "wb") as file:
            file.write(text)
    matrix = read_matrix(tmp_path)
    assert_sparse(matrix, COUNTS)
    assert list(matrix) == ["NA", "MYC", "MYC.1"] and list(matrix.index) == list("abcd")
    assert list(read_matrix(tmp_path / f"{prefix}matrix.mtx{end}", labels="gene_id")) == ["E1", "E2", "E3"]
    (tmp_path / f"{prefix}barcodes.tsv{end}").unlink()
    with pytest.raises(ValueError, match=r"barcodes\.tsv"):
        read_matrix(tmp_path)


def test_h5ad(tmp_path):
    anndata = pytest.importorskip("anndata")
    data = anndata.AnnData(
        sparse.csr_matrix(COUNTS),
        obs=pd.DataFrame({"donor": pd.Categorical(list("uuvv"))}, index=list("abcd")),
        var=pd.DataFrame({"symbol": pd.Categorical(["A", "A", None])}, index=["E1", "E2", "E3"]),
        layers={"log": np.log1p(COUNTS)},
    )
    with anndata.settings.override(allow_write_nullable_strings=True):  # the strings of pandas 3
        data.write_h5ad(path := tmp_path / "cells.h5ad")
    reading = read_file(path, labels="symbol")
    assert_sparse(reading.matrix, COUNTS)
    assert list(reading.matrix) == ["A", "A.1", "E3"]
    assert list(reading.sample_annotations.donor) == list("uuvv")
    np.testing.assert_array_equal(read_matrix(path, layer="log"), np.log1p(COUNTS))
    with pytest.raises(ValueError, match="layers are log"):
        read_matrix(path, layer="raw")


def test_npy(tmp_path):
    np.save(path := tmp_path / "x.npy", COUNTS)
    assert read_matrix(path).to_dict("list") == {str(k): list(COUNTS[:, k]) for k in range(3)}
    np.testing.assert_array_equal(read_matrix(path, "rows"), COUNTS.T)
    np.save(path, np.zeros(3))
    with pytest.raises(ValueError, match="1-dimensional"):
        read_matrix(path)


def test_geo_keeps_a_repeated_characteristic_and_one_without_a_name(tmp_path):
    more = '!Sample_characteristics_ch1\t"age: 31"\t"smoker"\t"sex: m"\n!series_matrix_table_begin'
    text = GEO.format(GEO_ROWS).replace("!series_matrix_table_begin", more)
    samples = read_text(tmp_path, text).sample_annotations
    assert samples.loc["a", ["age", "age.1"]].tolist() == [30, 31] and samples["sex"]["c"] == "m"
    assert samples["characteristics_ch1"].dropna().to_dict() == {"b": "smoker"}


def test_gct_marks_a_missing_annotation_with_minus_666(tmp_path):
    reading = read_text(tmp_path, GCT_3.replace("\t5\n", "\t-666\n").replace("4609\t4", "-666\t-666"))
    np.testing.assert_array_equal(reading.sample_annotations["dose"], [1, 2, np.nan])
    assert reading.variable_annotations["entrez"].isna().tolist() == [False, True]
    assert reading.matrix.loc["a", "p2"] == -666


@pytest.mark.parametrize(
    ("group", "ids", "symbols"),
    [("matrix", "features/id", "features/name"), ("GRCh38", "genes", "gene_names")],
)
def test_10x_hdf5(tmp_path, group, ids, symbols):
    by_cell = sparse.csc_array(COUNTS.T)
    entries = {name: getattr(by_cell, name) for name in ("data", "indices", "indptr", "shape")}
    entries |= {
        "barcodes": [b"a", b"b", b"c", b"d"],
        ids: [b"E1", b"E2", b"E3"],
        symbols: [b"NA", b"X", b"Y"],
    }
    with h5py.File(path := tmp_path / "cells.h5", "w") as file:
        for name, entry in entries.items():
            file[f"{group}/{name}"] = entry
    assert_sparse(matrix := read_matrix(path), COUNTS)
    assert list(matrix) == ["NA", "X", "Y"] and list(matrix.index) == list("abcd")
    assert list(read_matrix(path, labels="gene_id")) == ["E1", "E2", "E3"]
    with h5py.File(path, "w") as file:
        file["weights"] = COUNTS
    with pytest.raises(ValueError, match="10x matrix, but this one holds weights"):
        read_matrix(path)
