"""Delimited text, Excel and Parquet: read right, or refused with the cause."""

import logging

import numpy as np
import pandas as pd
import pytest

from corrgraph.io import read_annotations, read_file, read_matrix, read_sample_sheet

CLEAN = "sample,NA,007,SEPT2,Größe\ns1,1.5,-2.25,1300.5,4\ns2,2.5,,0.5,8\ns3,0.25,3,-1,6\n"
VALUES = [[1.5, -2.25, 1300.5, 4], [2.5, np.nan, 0.5, 8], [0.25, 3, -1, 6]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
HEADER, *BODY = CLEAN.splitlines(keepends=True)


@pytest.fixture
def save(tmp_path):
    def write(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def assert_clean(matrix):
    assert list(matrix.columns) == ["NA", "007", "SEPT2", "Größe"]
    assert list(matrix.index) == ["s1", "s2", "s3"]
    np.testing.assert_array_equal(matrix, VALUES)


SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows text": CLEAN.encode("cp1252"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned": CLEAN.replace(",,", ",NA,").replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1300", "1.300"),
    "thousands commas": CLEAN.replace("1300.5", '"1,300.5"'),
    "currency, percent, minus": CLEAN.replace("1300", "$1300").replace("0.25", "25%").replace("-", "\u2212"),
    "title": "Study 12, exported 31.12.2026\n\n" + EUROPEAN,
    "a year as title": "2024\n\n" + CLEAN,
    "comments": "# made by a tool, version 2\n# date: today\n" + CLEAN,
    "separator line": "sep=;\n" + EUROPEAN,
    "footnote": CLEAN + "\nSource: our lab\n",
    "empty rows and columns": CLEAN.replace("\n", ",,\n,,,\n"),
    "units": HEADER + ",mg,mg,g,cm\n" + "".join(BODY),
    "dashes for units": HEADER + ",-,-,-,-\n" + "".join(BODY),
    "groups above": ",left,left,right,right\n" + CLEAN,
    "total": CLEAN + "Total,4.25,0.75,1300,18\n",
    "row counter": "".join(f"{k or ''},{line}" for k, line in enumerate([HEADER, *BODY])),
    "labels last": "".join(",".join(np.roll(line.split(","), -1)) + "\n" for line in CLEAN.split()),
    **{f"gap as {gap}": CLEAN.replace(",,", f",{gap},") for gap in ["NA", "nan", "#N/A", "null", ".", "-"]},
}


@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving(save, way):
    assert_clean(read_matrix(save(SAVED[way])))


def test_short_header_of_r(save):
    assert_clean(read_matrix(save(CLEAN.removeprefix("sample,")), "columns"))


@pytest.mark.parametrize("suffix", [".csv.gz", ".csv.bz2", ".csv.xz", ".zip"])
def test_compressed(tmp_path, save, suffix):
    read_matrix(save(CLEAN)).to_csv(tmp_path / f"t{suffix}")
    assert_clean(read_matrix(tmp_path / f"t{suffix}"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no data"),
        (HEADER, "no rows of data"),
        (CLEAN.replace("2.5,", "failed,"), r"'failed' in row 3, column 2 \('NA'\)"),
        (CLEAN.replace("1.5", "oops"), "'oops' in row 2, column 2"),
        (CLEAN.replace("2.5,", "ND,").replace("0.25", "ND"), "'ND' in row 3"),
        (CLEAN.replace("2.5,", "<0.1,").replace("0.25", "<0.2"), "'<0.1' in row 3"),
        (CLEAN.replace("2.5,", '"2,5",'), "'2,5' in row 3"),
        (CLEAN + HEADER, "in row 5"),
        (CLEAN[:-6], "row 4 .* has 3 cells"),
        (CLEAN.replace("2.5,", "2,5,"), "row 3 .* has 6 cells"),
        (CLEAN.replace("s2", '"s2'), "row 3 .* unclosed quote"),
        (CLEAN.replace("sample,", "").replace("Größe", "Größe,"), "column 5 has numbers but no name"),
        ("gene\ta\tb\ng1\t1,234\t5\ng2\t7\t2,500\n", "'1,234' in row 2.*--decimal"),
        ("y\n1,5\n1,7\n2,5\n", "no name"),
        ("1.5,oops,2.5,3.5\n2.5,1.5,0.5,1\n0.5,1.5,2.5,2\n", "'oops' in row 1"),
        ("a,b\nx,y\nz,w\n", "no columns of numbers"),
        (b"\x89HDF\0\0\x81", "not a text table"),
    ],
)
def test_refusals_name_the_cause(save, text, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        read_matrix(save(text))
    assert "table.csv" in str(refusal.value) and str(refusal.value).count("\n") <= 1


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.npy", "t.h5ad", "t.csv.gz", "t.zip"])
def test_damaged_files(save, name):
    with pytest.raises(ValueError, match=f"Cannot read {name}"):
        read_matrix(save(b"PK\x03\x04" + CLEAN.encode(), name))


def test_decimal_option_settles_a_doubt(save):
    path = save("gene\ta\tb\ng1\t1,234\t5\ng2\t7\t2,500\n")
    assert read_matrix(path, decimal=".").loc["a", "g1"] == 1234
    assert read_matrix(path, decimal=",").loc["a", "g1"] == 1.234


def labelled(corner, rows, columns):
    values = np.random.default_rng(0).normal(size=(len(rows), len(columns)))
    return pd.DataFrame(values, pd.Index(rows, name=corner), columns)


@pytest.mark.parametrize(
    ("corner", "rows", "columns", "n_samples"),
    [
        ("ID_REF", "abcde", "wxyz", 4),
        ("Gene Symbol", "ab", "uvwxyz", 6),
        ("Sample_ID", "abcde", "wxyz", 5),
        ("", "abcde", ["GSM1", "GSM2"], 2),
        ("sample", "abcde", ["TCGA-01", "TCGA-02"], 2),
        ("", [f"ENSG0000000000{k}" for k in range(5)], "xy", 2),
        ("", ["2024-01-02", "2024-01-03", "2024-01-04"], "xy", 3),
        ("", "abcde", ["2024-01-02", "2024-01-03"], 2),
        ("", "ab", "wxyz", 2),
    ],
)
def test_orientation_from_the_labels(save, corner, rows, columns, n_samples):
    assert len(read_matrix(save(labelled(corner, list(rows), list(columns)).to_csv()))) == n_samples


def test_a_table_is_never_read_sideways_by_a_guess(save):
    table = labelled("", list("abcde"), list("xyz"))
    path = save(table.to_csv())
    with pytest.raises(
        ValueError, match=r"(?s)5 variables \(a, b.*3 variables \(x, y.*variables=.*--variables"
    ):
        read_matrix(path)
    np.testing.assert_array_equal(read_matrix(path, "rows"), table.T)
    np.testing.assert_array_equal(read_matrix(path, "columns"), table)
    with pytest.raises(ValueError, match="--variables"):
        read_matrix(save(labelled("gene", ["GSM1", "GSM2"], list("uvwxyz")).to_csv()))
    with pytest.raises(ValueError, match="--variables"):
        read_matrix(save(CLEAN), labels="sample")


@pytest.mark.parametrize(
    ("text", "names", "first"),
    [
        ("1.5 2 3\n2.5 1 0\n", ["0", "1", "2"], 1.5),
        ("# a b c\n1.5 2 3\n2.5 1 0\n", ["a", "b", "c"], 1.5),
        ("0,1,2\n1.5,2,3\n2.5,1,0\n", ["0", "1", "2"], 1.5),
        ("7157,672,1956\n1.5,2,3\n2.5,1,0\n", ["7157", "672", "1956"], 1.5),
        (",400.5,401.5,402.5,403\na,1.5,2,3,1\nb,2.5,1,0,1\n", ["400.5", "401.5", "402.5", "403"], 1.5),
        ("a,1.5,2,3,1\nb,2.5,1,0,1\n", ["0", "1", "2", "3"], 1.5),
        ("Country,0,5,10,20\nPeru,3,5,1,2\nChad,4,2,9,7\n", ["0", "5", "10", "20"], 3),
        ("Price,Close,Close\nTicker,A,B\nDate,,\n2024-01-02,1.5,2\n2024-01-03,1,3\n", ["A", "B"], 1.5),
        ("#OTU ID\ta\tb\ttaxonomy\n1\t4\t2\tx; y\n2\t1\t2\tx; z\n", ["1", "2"], 4),
        ("mz,a,b\n101.5,4,2\n230.25,1,3\n", ["101.5", "230.25"], 4),
        ("y\n3\n1\n2\n", ["y"], 3),
        ("MYC,IDS,BID\n3,1,2\n3,5,1\n1,2,3\n", ["MYC", "IDS", "BID"], 3),
    ],
)
def test_unusual_headers_and_labels(save, text, names, first):
    matrix = read_matrix(save(text))
    assert list(matrix.columns) == names and matrix.iloc[0, 0] == first


def test_repeated_names_are_kept_and_told_apart(save):
    matrix = read_matrix(save("gene,x,x\nA,1,2\nA.1,3,4\nA,5,6\n"))
    assert list(matrix.columns) == ["A", "A.1", "A.2"] and list(matrix.index) == ["x", "x"]
    assert matrix["A.2"].tolist() == [5, 6]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"])
def test_dates(save, form):
    dates = pd.date_range("2024-01-10", periods=5)
    assert list(read_matrix(save(labelled("", dates.strftime(form), ["x", "y"]).to_csv())).index) == list(
        dates
    )


def test_doubtful_dates_stay_text(save):
    reading = read_file(save("Date,x,y\n01/02/2024,1.5,2\n01/03/2024,2,1\n"))
    assert list(reading.matrix.index) == ["01/02/2024", "01/03/2024"] and "stay text" in reading.account


GENES = (
    "probe,symbol,Length,a,b,c\ngroup,,,u,u,v\nage,,,30,41,52\n"
    "11,TP53,900,1,2,3\n12,,80,4,5,6\n13,TP53,7,7,8,9\n"
)


def test_annotations_of_both_sides(save):
    reading = read_file(save(GENES), labels="symbol", annotations=["age", "group"])
    assert reading.matrix.to_dict("list") == {"TP53": [1, 2, 3], "12": [4, 5, 6], "TP53.1": [7, 8, 9]}
    assert reading.sample_annotations.to_dict("list") == {"group": ["u", "u", "v"], "age": [30, 41, 52]}
    assert reading.variable_annotations["probe"].tolist() == ["11", "12", "13"]
    samples, variables = read_annotations(save(GENES), annotations="age")
    assert list(samples.index) == ["a", "b", "c"] and variables["Length"].tolist() == [900, 80, 7]
    for option in ({"labels": "nope"}, {"annotations": "nope"}):
        with pytest.raises(ValueError, match="'nope'"):
            read_file(save(GENES), **option)


def test_numeric_and_label_columns_as_groups(save):
    path = save("subject,dose,x,y\n1,0.5,1.5,2\n1,1,2.5,1\n2,0.5,3,4\n2,1,1,1\n")
    reading = read_file(path, annotations=["subject", "dose"])
    assert list(reading.matrix.columns) == ["x", "y"]
    assert reading.sample_annotations.to_dict("list") == {"dose": [0.5, 1] * 2, "subject": list("1122")}


def test_the_reading_is_logged_and_kept(save, caplog, tmp_path):
    with caplog.at_level(logging.WARNING):
        matrix = read_matrix(save("My study\n" + GENES))
    for fact in ("3 samples by 4 variables", "a, b, c", "symbol", "My study"):
        assert fact in caplog.text and fact in matrix.attrs["reading"]
    pd.concat([matrix, matrix * 2]).to_parquet(tmp_path / "out.parquet")


def test_excel_sheets(tmp_path, save):
    table, path = read_matrix(save(CLEAN)), tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["Measured in 2024", "See next sheet"]}).to_excel(
            book, sheet_name="A", index=False
        )
        table.to_excel(book, sheet_name="B", startrow=2, startcol=1)
        table.astype(object).mask(table == 2.5, "#DIV/0!").to_excel(book, sheet_name="C")
    assert_clean(read_matrix(path))
    with pytest.raises(ValueError, match="'#DIV/0!' in row 3, column 2"):
        read_matrix(path, sheet="C")
    with pytest.raises(ValueError, match="A, B, C"):
        read_matrix(path, sheet="D")


def test_parquet_keeps_types(tmp_path):
    table = pd.DataFrame({"x": np.float32([0.1, 2]), "arm": pd.Categorical(["1", "2"]), "y": [3, 4]})
    table.set_axis(pd.date_range("2024-01-01", periods=2)).to_parquet(tmp_path / "t.parquet")
    reading = read_file(tmp_path / "t.parquet")
    np.testing.assert_array_equal(reading.matrix, table[["x", "y"]])
    assert reading.matrix.index[1] == pd.Timestamp("2024-01-02") and "arm" in reading.sample_annotations


@pytest.mark.parametrize(
    "text",
    [
        "sample,age,diet\n007,1.5,none\nNA,,fat\n",
        "Samples\n\nid;age;diet\n007;1,5;none\nNA;NA;fat\n",
        "age diet\n007 1.5 none\nNA NA fat\n",
        ",age,diet,Sample ID\n0,1.5,none,007\n1,,fat,NA\n",
    ],
)
def test_sample_sheet(save, text):
    sheet = read_sample_sheet(save(text))
    assert list(sheet.index) == ["007", "NA"] and sheet["diet"].tolist() == ["none", "fat"]
    np.testing.assert_array_equal(sheet["age"], [1.5, np.nan])


def test_sample_sheet_of_text_only_and_its_refusals(save):
    assert read_sample_sheet(save(",stage\na,1\nb,3a\nc,2\n"))["stage"].tolist() == ["1", "3a", "2"]
    assert read_sample_sheet(save("name,arm\na,u\nb,v\n"))["arm"].to_dict() == {"a": "u", "b": "v"}
    with pytest.raises(ValueError, match="repeats a"):
        read_sample_sheet(save("sample,age\na,1\na,2\n"))
    with pytest.raises(ValueError, match="'unknown' in row 7"):
        read_sample_sheet(save("sample,age\na,31\nb,42\nc,53\nd,64\ne,75\nf,unknown\n"))


def test_an_amount_does_not_name_the_samples_of_a_sheet(save):
    assert read_sample_sheet(save("cells,sample\n230,a\n81,b\n"))["cells"].to_dict() == {"a": 230, "b": 81}


def test_negatives_in_brackets_do_not_make_categories_of_numbers(save):
    rows = "".join(f"a{k},{k}.5\nb{k},({k}.25)\n" for k in range(6))
    with pytest.raises(ValueError, match=r"'\(0.25\)' in row 3"):
        read_sample_sheet(save(f"sample,change\n{rows}"))


def test_a_row_with_a_line_break_counts_once(save):
    text = 'sample,note,x,y\ns1,plain,1.5,2\ns2,"two\nlines, here",2.5,1\ns3,plain,0.5,4\n'
    assert read_annotations(save(text))[0]["note"].tolist() == ["plain", "two\nlines, here", "plain"]
    with pytest.raises(ValueError, match="'<1' in row 4, column 4"):
        read_matrix(save(text.replace("0.5,4", "0.5,<1")))
