"""Long tables, dates, headers of two rows, uneven rows and the habits of spreadsheets."""

import gzip
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corrgraph.io import read_file, read_matrix, read_sample_sheet

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=40)


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("layouts")

    def write(text, name="table.csv", encoding="utf-8"):
        (folder / name).write_bytes(text.encode(encoding))
        return folder / name

    return write


def dated(labels):
    return "when,x,y\n" + "".join(f'"{label}",{k % 7}.5,{k * k % 11}.5\n' for k, label in enumerate(labels))


DAYS = ["%d %B %Y", "%Y%m%d", "%m/%d/%y", "%d/%m/%y", "%d.%m.%Y", "%b %d, %Y", "%d-%b-%y", "%A, %B %d, %Y"]
DAYS += ["%Y/%m/%d", "%d%b%Y", "%Y年%m月%d日", "%y-%m-%d"]
HOURS = ["%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%a %b %d %H:%M:%S %Y", "%Y%m%d%H%M"]
MONTHS = ["%b %Y", "%B %Y", "%Y-%m", "%b-%y", "%m/%Y", "%Y%m", "%YM%m", "%m/%d/%Y", "%d/%m/%Y"]
SPELLINGS = [(step, form) for step, forms in [("D", DAYS), ("13h", HOURS), ("MS", MONTHS)] for form in forms]


@seeded
@given(spelling=st.sampled_from(SPELLINGS), start=st.integers(0, 7000), newest_first=st.booleans())
def test_dates_as_people_spell_them(save, spelling, start, newest_first):
    times = pd.date_range(pd.Timestamp("1995") + pd.Timedelta(days=start), periods=60, freq=spelling[0])
    times = times[::-1] if newest_first else times
    assert list(read_matrix(save(dated(times.strftime(spelling[1])))).index) == list(times)


@pytest.mark.parametrize(
    ("labels", "dates"),
    [
        (["Q4 2023", "Q1 2024"], ["2023-10-01", "2024-01-01"]),
        (["2023Q2", "2023Q3"], ["2023-04-01", "2023-07-01"]),
        (["2024-W01", "2024-W02"], ["2024-01-01", "2024-01-08"]),
        (["May 1st, 2023", "Sept 22nd, 2023"], ["2023-05-01", "2023-09-22"]),
        (["12/31/68", "12/31/69", "12/31/05"], ["1968-12-31", "1969-12-31", "2005-12-31"]),
        (["13/03/2024 23:00 -05:00", "14/03/2024 23:00 -04:00"], ["2024-03-14 04:00", "2024-03-15 03:00"]),
        (["2024-03-13 23:00", "2024-03-13 24:00"], ["2024-03-13 23:00", "2024-03-14 00:00"]),
    ],
)
def test_rarer_dates(save, labels, dates):
    assert list(read_matrix(save(dated(labels))).index) == list(pd.to_datetime(dates))


@pytest.mark.parametrize(
    "labels", [["202101", "202102", "202103"], ["Mar-01", "Mar-02", "Mar-03"], ["1990.1", "1990.2", "1990.3"]]
)
def test_names_that_resemble_dates_stay_names(save, labels):
    assert list(read_matrix(save(dated(labels).replace("when", "")), "columns").index) == labels


def test_a_format_settles_day_and_month(save):
    path = save(dated(["01/02/2024", "01/03/2024"]))
    assert "date_format=" in read_file(path).account
    assert read_matrix(path, date_format="%d/%m/%Y").index[1] == pd.Timestamp("2024-03-01")


def test_dates_and_times_in_two_columns(save):
    matrix = read_matrix(save("Date;Time;x;y\n13/03/2004;23:00:00;1,5;2\n14/03/2004;00:00:00;2,5;1\n"))
    assert list(matrix.index) == list(pd.to_datetime(["2004-03-13 23:00", "2004-03-14 00:00"]))


@seeded
@given(
    heading=st.sampled_from(["year,month,day,hour", "YEAR,MO,DY,HR"]),
    start=st.integers(0, 7000),
    step=st.sampled_from(["7h", "-7h", "D", "-1D"]),
    counter=st.booleans(),
)
def test_a_column_for_each_part_of_the_date(save, heading, start, step, counter):
    times = pd.date_range(pd.Timestamp("1995") + pd.Timedelta(days=start), periods=30, freq=step)
    lines = [f"{heading},x,y", *(f"{t:%Y,%m,%d,%H},{k % 7}.5,{k * k % 11}.5" for k, t in enumerate(times))]
    reading = read_file(save("\n".join(f"{k or 'No'}," * counter + line for k, line in enumerate(lines))))
    assert list(reading.matrix) == ["x", "y"]
    assert list(reading.sample_annotations["date"] if counter else reading.matrix.index) == list(times)


def test_a_heart_rate_is_no_part_of_a_date(save):
    matrix = read_matrix(save("year,month,day,HR,x\n2024,1,30,72,1.5\n2024,2,2,64,0.5\n2024,2,9,81,2\n"))
    assert matrix["HR"].tolist() == [72, 64, 81] and matrix.index[1] == pd.Timestamp("2024-02-02")


def test_categories_that_are_spelled_alike_are_named(save):
    sheet = read_sample_sheet(save("mouse,diet\nm1,fat\nm2,Fat\nm3,lean\n"))
    assert sheet["diet"].tolist() == ["fat", "Fat", "lean"]
    assert "stay apart: fat, Fat" in sheet.attrs["reading"]


def test_dates_in_a_sample_sheet(save):
    sheet = read_sample_sheet(
        save("id,seen,run date,code\na,21 May 2023,20230720,20230720\nb,,20230721,20230721\n")
    )
    assert sheet["seen"].tolist() == [pd.Timestamp("2023-05-21"), pd.NaT]
    assert sheet["run date"].dt.day.tolist() == [20, 21] and sheet["code"].dtype == np.int64


@pytest.mark.parametrize("units", [",years,kg,", "unit,a,kg,-", "-,(years),(kg),", "name,years,,"])
def test_a_row_of_units_in_a_sample_sheet(save, units):
    sheet = read_sample_sheet(save(f"sample,age,weight,diet\n{units}\na,31,70.5,fat\nb,42,61,none\n"))
    assert sheet["age"].to_dict() == {"a": 31, "b": 42} and "units" in sheet.attrs["reading"]


@seeded
@given(
    seed=st.integers(0, 999),
    columns=st.permutations(["date", "ticker", "close", "sector"]),
    key=st.sampled_from(["ticker", "Aktie"]),
    counter=st.booleans(),
)
def test_a_long_table_is_made_wide(save, seed, columns, key, counter):
    rng = np.random.default_rng(seed)
    wide = pd.DataFrame(rng.random((9, 4)).round(3), pd.date_range("2024", periods=9), list("ABCD"))
    wide.iloc[rng.integers(9), rng.integers(4)] = np.nan
    long = wide.rename_axis("date").reset_index().melt("date", var_name="ticker", value_name="close").dropna()
    long = long.assign(sector=long["ticker"] < "C").sample(frac=1, random_state=seed)[list(columns)]
    reading = read_file(save(long.rename(columns={"ticker": key}).to_csv(index=counter)))
    np.testing.assert_array_equal(reading.matrix[list("ABCD")], wide)
    assert list(reading.matrix.index) == list(wide.index) and "sector" in reading.variable_annotations


LONG = "subject,visit,age,analyte,level,error\n" + "".join(
    f"{subject},{visit},{age},{analyte},{age + visit + k / 4},0.{visit + k * age}\n"
    for subject, age in [("p1", 30), ("p2", 50)]
    for visit in (1, 2)
    for k, analyte in enumerate(["urea", "salt"])
)


def test_a_long_table_of_several_measurements_and_keys(save):
    with pytest.raises(ValueError, match=r"long table.*values=.*level, error"):
        read_file(save(LONG))
    reading = read_file(save(LONG), values="level")
    assert reading.matrix["salt"].to_dict() == {"p1 1": 31.25, "p1 2": 32.25, "p2 1": 51.25, "p2 2": 52.25}
    assert reading.sample_annotations["age"].tolist() == [30, 30, 50, 50]
    assert len(read_matrix(save(LONG), "columns")) == 8
    with pytest.raises(ValueError, match=r"different values for .*'p1 1' and analyte 'urea'"):
        read_file(save(LONG + "p1,1,30,urea,9,0.1\n"), values="level")


def test_a_long_table_whose_keys_say_nothing(save):
    path = save("u,v,w\na,x,1.5\na,y,2\nb,x,3\nb,y,1\nc,x,7\nc,y,2\n")
    with pytest.raises(ValueError, match="labels="):
        read_matrix(path)
    assert read_matrix(path, labels="v").to_dict("list") == {"x": [1.5, 3, 7], "y": [2, 1, 2]}


def test_repeated_measures_are_no_long_table(save):
    text = "subject,diet,x,y\na,fat,1.5,2\na,lean,2,5\nb,fat,3,1\nb,lean,1,1\n"
    assert read_matrix(save(text)).shape == (4, 2)


@pytest.mark.parametrize("upper", ["Close,Close,Open,Open", "Close,,Open,"])
def test_two_header_rows(save, upper):
    path = save(f"Price,{upper}\nTicker,A,B,A,B\nDate,,,,\n2024-01-02,1.5,2,3,4\n2024-01-03,1,3,5,8\n")
    assert list(read_matrix(path)) == ["Close A", "Close B", "Open A", "Open B"]
    assert read_matrix(path, values="Open").to_dict("list") == {"A": [3, 5], "B": [4, 8]}
    assert list(read_matrix(path, values="B")) == ["Close", "Open"]


def test_replicates_numbered_under_their_conditions(save):
    matrix = read_matrix(save("gene,wt,,ko,\n,1,2,1,2\nX,1.5,2,3,4\nY,2,3,5,8\n"))
    assert matrix["Y"].to_dict() == {"wt 1": 2, "wt 2": 3, "ko 1": 5, "ko 2": 8}


TRIMMED = "gene,a,b,c\nX,1.5,2\nY,2,3,5\nZ,7\n"


def test_rows_that_lack_their_trailing_empty_cells(save):
    np.testing.assert_array_equal(
        read_matrix(save(TRIMMED)).T, [[1.5, 2, np.nan], [2, 3, 5], [7, np.nan, np.nan]]
    )


@pytest.mark.parametrize(
    "text",
    [TRIMMED[:-1], TRIMMED.replace("1.5,2", "1.5,2,1"), TRIMMED + "W,1,2,\n", TRIMMED.replace(",", " ")],
    ids=["cut in mid-line", "only the last is short", "others keep theirs", "between spaces"],
)
def test_short_rows_that_may_have_lost_values(save, text):
    with pytest.raises(ValueError, match=r"row \d .* cells"):
        read_matrix(save(text))


TABLE = "gene,a,b,c\nX,1.5,2,4\nY,2,3,5\n"


@pytest.mark.parametrize(
    "below",
    ["\nsample,age\na,31\nb,42\n", "\nPercentages\ngene,a,b,c\nV,9,8,1\n", "\n" + TABLE.replace("2", "6")],
)
def test_a_second_table_below_the_first(save, below):
    reading = read_file(save(TABLE + below))
    assert reading.matrix.to_dict("list") == {"X": [1.5, 2, 4], "Y": [2, 3, 5]}
    assert "other tables, in rows 5 to" in reading.account


def test_a_table_that_goes_on_after_a_gap_or_its_header(save):
    for middle in ("\n", "gene,a,b,c\n", "\ngene,a,b,c\n"):
        assert list(read_matrix(save(f"{TABLE}{middle}Z,1,9,3\n"))) == list("XYZ")
    with pytest.raises(ValueError, match="'ND' in row 5"):
        read_matrix(save(f"{TABLE}\nZ,ND,ND,ND\nW,1,9,3\n"))


def test_points_between_thousands(save):
    path = save("gene\ta\tb\nX\t1.478\t692\nY\t15\t2.050\n")
    with pytest.raises(ValueError, match=r"'1\.478' in row 2.*thousands"):
        read_matrix(path)
    assert read_matrix(path, decimal=",").loc["a", "X"] == 1478
    for other in ("0.692", "6.92"):
        assert read_matrix(save(f"gene\ta\tb\nX\t1.478\t{other}\nY\t15\t2.050\n")).loc["a", "X"] == 1.478


def test_a_named_encoding(save):
    path = save("gene,a,b\n遺伝子,1.5,2\nX,2,1\n", encoding="shift_jis")
    assert list(read_matrix(path, encoding="shift_jis")) == ["遺伝子", "X"]
    assert read_sample_sheet(path, encoding="shift_jis").index[0] == "遺伝子"
    for encoding, cause in [("utf-8", "not utf-8 text"), ("klingon", "must name an encoding")]:
        with pytest.raises(ValueError, match=cause):
            read_matrix(path, encoding=encoding)


def test_text_named_as_a_workbook(save):
    assert read_matrix(save(TABLE.replace(",", "\t"), "table.xls")).shape == (3, 2)
    with pytest.raises(ValueError, match="web page"):
        read_matrix(save("<html><table><tr><td>1</td></tr></table></html>", "table.xls"))


def workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def test_merged_cells(tmp_path):
    book = workbook([["Study 12"], ["mouse", "diet", "x", "y"], ["m1", "fat", 1.5, 2], ["m2", None, 3, 1]])
    book.active.merge_cells("A1:D1"), book.active.merge_cells("B3:B4")
    book.save(tmp_path / "x.xlsx")
    reading = read_file(tmp_path / "x.xlsx")
    assert reading.sample_annotations["diet"].tolist() == ["fat", "fat"]
    assert list(reading.matrix) == ["x", "y"]


def test_a_nul_in_a_cell_of_a_workbook_does_not_split_it(tmp_path):
    workbook([["mouse", "x", "y"], ["m_x0000_1", 1.5, 2], ["m2", 3, 1]]).save(tmp_path / "x.xlsx")
    assert read_matrix(tmp_path / "x.xlsx").to_dict("list") == {"x": [1.5, 3], "y": [2, 1]}


def test_parquet_numbers_are_never_text(tmp_path):
    table = pd.DataFrame({"id": [2**60 + 1, 2**60 + 2], "x": [np.pi, -np.inf], "n": pd.array([1, None])})
    table.to_parquet(tmp_path / "x.parquet")
    matrix = read_matrix(tmp_path / "x.parquet", "columns")
    np.testing.assert_array_equal(matrix, [[np.pi, 1], [-np.inf, np.nan]])
    assert list(matrix.index) == [str(2**60 + 1), str(2**60 + 2)]


CAPPED = """
import resource, sys, h5py, psutil, pyarrow.parquet, python_calamine, scipy.io
from corrgraph.io import read_matrix
read_matrix(sys.argv[1])  # starts the libraries' own threads and heaps
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 400_000_000, -1))
for name in sys.argv[2:]:
    try:
        print(read_matrix(name).shape)
    except MemoryError as refusal:
        print(refusal)
"""


capped = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")


def read_under_a_cap(folder, names):
    """The shape or the refusal of each file but the first."""
    command = [sys.executable, "-c", CAPPED, *names]
    return subprocess.check_output(command, cwd=folder, text=True).splitlines()


@capped
def test_small_files_of_huge_matrices_under_a_cap(tmp_path):
    pd.DataFrame(np.eye(3)).to_parquet(tmp_path / "clean.parquet")
    pd.DataFrame(np.zeros((500_000, 40), np.int8)).to_parquet(tmp_path / "x.parquet")
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("matrix/data", (10**9,), np.int32, chunks=True)
    (tmp_path / "matrix.mtx").write_text("%%MatrixMarket matrix coordinate integer general\n1 1 900000000\n")
    for name in ("barcodes.tsv", "features.tsv"):
        (tmp_path / name).write_text("a\n")
    rows = (f"s{k},g{(k + step) % 9000},{k % 7}.{step}\n" for k in range(9000) for step in (1, 2))
    (tmp_path / "long.csv").write_text("sample,gene,level\n" + "".join(rows))
    names = ["x.parquet", "x.h5", "matrix.mtx"]
    refusals = read_under_a_cap(tmp_path, ["clean.parquet", *names, "long.csv"])
    assert [line.partition(" needs about")[0] for line in refusals] == [
        *(f"Reading {name}" for name in names),
        "Making 9,000 samples by 9,000 variables",
    ]


@capped
def test_files_that_expand_past_memory_under_a_cap(tmp_path):
    zeros, noise = b"0," * 5_000_000 + b"0\n", np.random.default_rng(0).integers(48, 58, 5_000_000, np.uint8)
    # The start of the gzip file does not give away the 1 GB behind it.
    (tmp_path / "x.csv.gz").write_bytes(gzip.compress(noise, 1) + 100 * gzip.compress(zeros))
    with zipfile.ZipFile(tmp_path / "x.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("x.csv", 12 * zeros)
    (tmp_path / "bomb.xlsx").write_bytes((tmp_path / "x.zip").read_bytes())
    book = workbook(
        [["mouse", *(f"v{k}" for k in range(60))], *([f"m{k}", *noise[k : k + 60]] for k in range(5))]
    )
    book.save(tmp_path / "clean.xlsx")
    book.active["A1048576"] = book.active["XFD3"] = " "
    book.save(tmp_path / "stray.xlsx")
    names = ["clean.xlsx", "x.csv.gz", "x.zip", "bomb.xlsx", "stray.xlsx"]
    *refusals, stray = read_under_a_cap(tmp_path, names)
    assert [line.partition(" needs about")[0] for line in refusals] == [
        f"Reading {name}" for name in names[1:4]
    ]
    assert stray == "(5, 60)"


def test_a_long_table_as_people_type_it(save):
    text = "date,ticker,close\n" + "".join(
        f"2024-01-0{k},{t},{k * k}.5\n" for k in range(1, 5) for t in ("Ab", "C")
    )
    clean = read_matrix(save(text))
    for typed in (text.replace("Ab", "AB.", 1), text + "Total,,64\n"):
        pd.testing.assert_frame_equal(read_matrix(save(typed)), clean)
    assert list(read_matrix(save(text.replace(",C,", ",ab,")))) == ["Ab", "ab"]
    with pytest.raises(ValueError, match="'#DIV/0!' in row 2"):
        read_matrix(save(text.replace("1.5", "#DIV/0!", 1)))


@pytest.mark.parametrize("counts", [[45292, 45293], [1704067200, 1704153600]], ids=["Excel", "Unix"])
def test_counted_dates_need_their_heading(save, counts):
    assert list(read_matrix(save(dated(counts).replace("when", "Date"))).index) == list(
        pd.date_range("2024", periods=2)
    )
    assert list(read_matrix(save(dated(counts).replace("when", "sample"))).index) == list(map(str, counts))
