"""Whatever pandas writes, in any ordinary way, comes back the same."""

import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from corrgraph.io import read_matrix

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
AWKWARD = ["NA", "007", "SEPT2", "1-Mar", "=1+1", "1e5", "nan", "IL-1β", "a b", "#7", "3.5"]
names = st.sampled_from(AWKWARD) | st.text("xyzQ19é基,;|'\"-. ", max_size=6).map("v{}_".format)
numbers = st.floats(-1e12, 1e12) | st.integers(-5000, 5000).map(float) | st.just(np.nan)


@st.composite
def matrices(draw):
    samples, variables = (draw(st.lists(names, min_size=2, max_size=7, unique=True)) for _ in range(2))
    values = draw(arrays(float, (len(samples), len(variables)), elements=numbers))
    values[:, 0] = 0.5  # shows the decimal mark, and leaves no sample empty
    values[0, np.isnan(values).all(axis=0)] = 1  # an empty column is no variable
    return pd.DataFrame(values, samples, variables)


def as_stored(matrix, way):
    return matrix.T.rename_axis("gene") if way == "rows" else matrix.rename_axis("sample")


def assert_same(read, matrix, rtol=0):
    assert list(read.index) == list(matrix.index) and list(read.columns) == list(matrix.columns)
    np.testing.assert_allclose(read, matrix, rtol=rtol)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("round_trip")


@seeded
@given(
    matrix=matrices(),
    way=st.sampled_from(["rows", "columns"]),
    style=st.fixed_dictionaries(
        {
            "sep": st.sampled_from(",;\t|"),
            "decimal": st.sampled_from(".,"),
            "na_rep": st.sampled_from(["", "NA", "NaN"]),
            "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
            "lineterminator": st.sampled_from(["\n", "\r\n"]),
        }
    ),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.sampled_from(["", "Exported today\n\n"]),
)
def test_text(folder, matrix, way, style, encoding, title):
    (folder / "t.csv").write_bytes((title + as_stored(matrix, way).to_csv(**style)).encode(encoding))
    assert_same(read_matrix(folder / "t.csv"), matrix)


@settings(seeded, max_examples=20)
@given(matrix=matrices(), way=st.sampled_from(["rows", "columns"]))
def test_parquet_and_excel(folder, matrix, way):
    as_stored(matrix, way).to_parquet(folder / "t.parquet")
    assert_same(read_matrix(folder / "t.parquet"), matrix)
    matrix = matrix.rename(index={"=1+1": "F"}, columns={"=1+1": "F"})  # it would be saved as a formula
    as_stored(matrix, way).to_excel(folder / "t.xlsx")
    assert_same(read_matrix(folder / "t.xlsx"), matrix, rtol=1e-14)


@seeded
@given(matrix=matrices(), way=st.sampled_from(["rows", "columns"]), data=st.data())
def test_a_stray_word_is_always_named(folder, matrix, way, data):
    table = as_stored(matrix, way).fillna(1.5).astype(object)
    row, column = (data.draw(st.integers(0, size - 1)) for size in table.shape)
    table.iloc[row, column] = "failed"
    table.to_csv(folder / "t.csv")
    with pytest.raises(ValueError, match=f"'failed' in row {row + 2}, column {column + 2}"):
        read_matrix(folder / "t.csv")
