"""The block of measurements is found among annotations that no list names, and no sample counts twice."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corrgraph.io import read_file

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=15)
RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("blocks") / "table.csv"

    def read(table, *arguments, **options):
        path.write_text(table if isinstance(table, str) else table.to_csv())
        return read_file(path, *arguments, **options)

    return read


def peaks(rng, n_samples=4):
    areas = np.exp(rng.normal(12, 2, (60, 1)) + rng.normal(0, 0.3, (60, n_samples))).round(2)
    names = pd.Index([f"f{k}" for k in range(60)], name="feature")
    return pd.DataFrame(areas, names, [f"run_{k}" for k in range(n_samples)])


PEAKS = peaks(RNG)
ANNOTATIONS = {
    "Masse": lambda rng: rng.uniform(100, 900, 60).round(4),
    "Zeit": lambda rng: rng.uniform(0, 20, 60).round(2),
    "Treffer": lambda rng: rng.integers(1, 9, 60),
    "Fehler": lambda rng: rng.normal(0, 2, 60).round(2),
    "Chance": lambda rng: rng.random(60).round(3),
    "Selten": lambda rng: np.where(np.arange(60) % 9, np.nan, 300.5 + rng.random(60)),
    "Leer": lambda rng: np.nan,
}


@seeded
@given(
    seed=st.integers(0, 999),
    before=st.lists(st.sampled_from(list(ANNOTATIONS)), unique=True),
    n_samples=st.integers(3, 9),
)
def test_annotations_go_aside_even_if_they_outnumber_the_samples(read, seed, before, n_samples):
    rng = np.random.default_rng(seed)
    data = peaks(rng, n_samples)
    table = data.assign(**{name: make(rng) for name, make in ANNOTATIONS.items()})
    reading = read(table[[*before, *table.columns.drop(before)]])
    np.testing.assert_array_equal(reading.matrix, data.T)
    assert set(reading.set_aside["name"]) == {"feature", *ANNOTATIONS}


def test_a_blank_and_another_community_are_samples(read):
    assert len(read(PEAKS.assign(Blank=RNG.random(60).round(2) * 90)).matrix) == 5
    counts = (PEAKS // 1000).mul(np.arange(60) < 30, axis=0)
    assert len(read(counts.assign(Mock1=counts["run_0"].to_numpy()[::-1])).matrix) == 5


def test_one_message_names_every_doubt(read):
    data = PEAKS.set_axis(list("wxyz"), axis=1)
    table = data.assign(first=RNG.permutation(data["w"]) * 3, second=RNG.permutation(data["x"]) * 3)
    with pytest.raises(ValueError, match=r"(?s)'first', 'second' are in doubt.*samples are w, x, y, z"):
        read(table)
    np.testing.assert_array_equal(read(table, annotations=["first", "second"]).matrix, data.T)


@seeded
@given(
    measures=st.lists(
        st.sampled_from(["Intensity", "Total Intensity", "Razor Intensity", "Spectral Count", "LFQ"]),
        min_size=2,
        unique=True,
    ),
    form=st.sampled_from(["{measure} {sample}", "{sample} {measure}", "{sample}|{measure}"]),
)
def test_exactly_the_measurements_are_offered(read, measures, form):
    columns = {
        form.format(measure=measure, sample=sample): values + k
        for sample, values in PEAKS.items()
        for k, measure in enumerate(measures)
    }
    with pytest.raises(ValueError, match=f"each sample: {', '.join(measures)}. Choose"):
        read(pd.DataFrame(columns))
    chosen = read(pd.DataFrame(columns), values=measures[1]).matrix
    pd.testing.assert_frame_equal(chosen, PEAKS.T + 1, check_names=False)


@pytest.mark.parametrize("other", [PEAKS * [1.1, 0.9, 1.3, 0.8], peaks(RNG).round()], ids=["scaled", "whole"])
def test_measurements_with_unknown_names_are_known_by_their_values(read, other):
    with pytest.raises(ValueError, match="each sample: roh, neu"):
        read(PEAKS.add_suffix(" roh").join(other.add_suffix(" neu")))
    with pytest.raises(ValueError, match="each sample: plain, block 2"):
        read(pd.concat([PEAKS, other], axis=1))


def test_paired_samples_are_no_measurements(read):
    after = (PEAKS * np.exp(RNG.normal(0, 0.1, PEAKS.shape))).round(2)
    assert len(read(PEAKS.add_suffix(" before").join(after.add_suffix(" after"))).matrix) == 8


@pytest.mark.parametrize(
    "columns",
    [
        {"found": PEAKS["run_0"], "per_million": PEAKS["run_0"] / 3, "estimate": PEAKS["run_1"]},
        {name: make(RNG) for name, make in list(ANNOTATIONS.items())[:5]},
        {"von": (start := RNG.integers(10**7, 10**8, 60)), "mitte": start + 300, "bis": start + 900},
    ],
    ids=["copies", "unlike", "positions"],
)
def test_columns_that_are_no_block_are_all_in_doubt(read, columns):
    table = pd.DataFrame(columns, PEAKS.index)
    with pytest.raises(ValueError, match=f"(?s){', '.join(map(repr, columns))} are in doubt.*one sample"):
        read(table)
    assert list(read(table, measurements=list(columns)).matrix.index) == list(columns)


def test_a_second_series_is_no_part_of_the_block(read):
    data = peaks(RNG, 6)
    groups = data.T.groupby([1, 1, 1, 2, 2, 2]).sum().T.add_prefix("run_group_")
    with pytest.raises(ValueError, match="'run_group_1', 'run_group_2' are in doubt: the sum"):
        read(data.join(groups))
    errors = pd.DataFrame(RNG.normal(size=(60, 7)).round(3), data.index).add_prefix("fit")
    with pytest.raises(ValueError, match="in doubt"):
        read(data.join(errors))
    assert list(read(data.join(errors), annotations=list(errors)).matrix.index) == list(data)


def test_a_short_table_is_judged_by_scale(read):
    table = PEAKS.iloc[:9].assign(found1=RNG.integers(1, 9, 9), found2=RNG.integers(1, 9, 9))
    with pytest.raises(ValueError, match="'found1', 'found2' are in doubt"):
        read(table)


def test_a_long_table_with_replicates_is_not_read_as_it_stands(read):
    rows = [(k % 5, f"GSM{k // 16}", f"x{k % 8}", k * k / 7) for k in range(64)]
    with pytest.raises(ValueError, match="long table"):
        read(pd.DataFrame(rows, columns=["Loch", "Probe_Nr", "Stoff", "Cq"]).to_csv(index=False))


def test_a_few_numbered_names_set_no_pattern(read):
    data = peaks(RNG, 9).set_axis(["CD3", "CD4", "CD8", "CD19", *"uvwxy"], axis=1)
    table = data.assign(fibroblasts=RNG.permutation(data["u"]))
    with pytest.raises(ValueError, match="'fibroblasts' is in doubt"):
        read(table)


def test_variables_that_are_listed_twice(read):
    table = pd.concat([PEAKS.round(), PEAKS.add_suffix(" - exact", axis=0)])
    with pytest.raises(ValueError, match=r"every variable twice. Choose from plain, exact"):
        read(table)
    np.testing.assert_array_equal(read(table, values="exact").matrix, PEAKS.T)


def test_a_wide_table_of_numbered_measurements_is_not_guessed_to_lie_one_way(read):
    data = peaks(RNG, 5).iloc[:4].rename_axis(None)
    table = data.add_prefix("Area ").join((data / 9).add_prefix("Height "))
    with pytest.raises(ValueError, match="could be in rows"):
        read(table)
    np.testing.assert_array_equal(read(table, "rows", values="Area").matrix, data.T)


def test_nor_is_one_whose_columns_have_many_annotations(read):
    above = "".join(f",,{field},u,u,v,v,u\n" for field in ("Diet", "Site", "Box", "Day"))
    with pytest.raises(ValueError, match="could be in rows"):
        read(f"{above}Stoff,Weg,Art,a,b,c,d,e\nX,p,q,1.5,2,3,4,1.7\nY,p,r,5,6,7,9,5.5\n")


def test_a_status_goes_aside_among_readings(read):
    readings = PEAKS.T.rename_axis("sample")
    assert list(read(readings.assign(pump_flag=[0, 2, 0, 1])).matrix) == list(readings)


def test_an_intensity_of_zero_is_a_gap_and_a_count_is_not(read):
    table = "protein,a Intensity,b Intensity,a Count,b Count\nP,0,2.5,0,1\nQ,4.5,3,2,2\n"
    assert np.isnan(read(table, values="Intensity").matrix.loc["a", "P"])
    assert read(table, values="Count").matrix.loc["a", "P"] == 0


def test_blocks_under_a_spanning_header(read):
    table = ",,,Normalised,,Raw,\n,,,wt,ko,wt,ko\nCompound,Mass,Width,a,b,a,b\n"
    table += "X,90.1,0.2,1.5,2,3,4\nY,80.5,0.1,5,6,7,8\n"
    assert read(table, values="Raw").matrix.to_dict("list") == {"X": [3, 4], "Y": [7, 8]}


def test_rows_about_the_samples_above_the_header(read):
    above = ",,,Class,u,u,v,v,u\n,,,Order,2,1,4,3,Average\n"
    reading = read(f"{above}ID,Fill,S/N,Spectrum,a,b,c,d,u\n1,0.5,9,x,1.5,2,3,4,1.7\n2,0.7,8,y,5,6,7,9,5.5\n")
    assert reading.matrix["2"].to_dict() == {"a": 5, "b": 6, "c": 7, "d": 9}
    assert reading.sample_annotations["Order"].tolist() == [2, 1, 4, 3]


@pytest.mark.parametrize("above", ["*,*,*,p1,p1,p2\n*,*,*,11,12,13\n", "NA,NA,NA,NA,NA,NA\n"])
def test_gaps_above_the_header(read, above):
    matrix = read(f"{above}marker,sequence,gene,a,b,c\nX,AC,u,0,1,1\nY,GT,v,1,0,1\n", "rows").matrix
    assert matrix["Y"].to_dict() == {"a": 1, "b": 0, "c": 1}


def test_rows_about_the_variables_above_the_samples_own_columns(read):
    above = "^HEADER\n!Version,1.2\n^TABLE_BEGIN\n,,,SeqId,10-1,11-2,12-3\n,,,Dilution,20,20,0.5\n"
    rows = "".join(f"P1,{k + 10},1.0{k},,{k}.5,{k * k},7.{k}\n" for k in range(4))
    reading = read(f"{above}PlateId,SampleId,Scale,,,,\n{rows}")
    assert reading.matrix.loc["12"].to_dict() == {"10-1": 2.5, "11-2": 4, "12-3": 7.2}
    assert reading.variable_annotations["Dilution"].tolist() == [20, 20, 0.5]


def test_a_pedigree_before_genotypes(read):
    genotypes = pd.DataFrame(
        RNG.integers(0, 3, (30, 4)), columns=[f"rs{k}7_{b}" for k, b in enumerate("ACGT")]
    )
    pedigree = pd.DataFrame({"PAT": 0, "MAT": 0, "SEX": RNG.integers(1, 3, 30), "PHENOTYPE": -9})
    table = pedigree.join(genotypes).rename(index="p{}".format).rename_axis("IID")
    assert list(read(table, "columns").matrix) == list(genotypes)


@pytest.mark.parametrize("way", ["rows", "columns"])
def test_what_describes_a_subject_beside_measurements_of_one_sort(read, way):
    data = pd.DataFrame(RNG.normal(8, 1, (20, 30)).round(3)).add_prefix("M").rename(index="s{}".format)
    table = data.assign(
        age=RNG.uniform(20, 80, 20), Besuche=RNG.integers(1, 9, 20), Puls=RNG.normal(70, 9, 20)
    )
    table = table.T if way == "rows" else table
    with pytest.raises(ValueError, match=r"(?s)'Besuche'.*'Puls' is in doubt"):
        read(table, way)
    assert list(read(table, way, annotations=["Besuche", "Puls"]).matrix) == list(data)


def test_a_small_table_of_a_clinic_keeps_its_measurements(read):
    table = pd.DataFrame(
        {"age": RNG.integers(20, 80, 30), "sex": RNG.integers(0, 2, 30), "bmi": RNG.random(30)}
    )
    assert list(read(table.to_csv(index=False)).matrix) == ["age", "bmi"]


def test_control_probes_at_the_end_are_variables(read):
    probes = [f"{k}_at" for k in range(200)] + [f"AFFX-{a}{b}" for a in "uvwx" for b in "bcd"]
    values = RNG.normal(8, 1, (212, 9)) + 90 * (np.arange(212) == 204)[:, None]
    assert list(read(pd.DataFrame(values, probes).add_prefix("s"), "rows").matrix) == probes


def test_several_codes_for_a_gap(read):
    rows = ["-99999,-999.99,999.9,999"] * 3 + [f"{k}.5,0.{k},{k + 2},{900 + 9 * k}" for k in (1, 4, 2) * 5]
    assert read("\n".join(["a,b,c,pressure", *rows])).matrix.isna().sum().tolist() == [3, 3, 3, 0]


def test_a_long_table_with_unknown_names_is_offered_as_such(read):
    rows = [(f"m{m}", f"x{k}", k + m / 7, k * m % 5) for m in range(3) for k in range(15)]
    table = pd.DataFrame(rows, columns=["Run", "Stoff", "Menge", "Fehler"]).to_csv(index=False)
    with pytest.raises(ValueError, match=r"long table.*Menge, Fehler"):
        read(table)
    with pytest.raises(ValueError, match=r"(?s)long table.*values=.*labels="):
        read(table.replace("Run", "Maus"))
    assert read(table.replace("Run", "Maus"), values="Menge", labels="Stoff").matrix.shape == (3, 15)


def test_tables_that_follow_each_other_under_titles(read):
    table = "Type:,{}\nsample,a,b,c,d,e,f,g\ns1,1.5,2,3,4,5,6,{}\ns2,2,1,7,3,9,4,2\n"
    assert read(table.format("Median", 1) + table.format("Count", 50)).matrix["g"].tolist() == [1, 2]


def test_a_reference_of_zeros_is_a_sample(read):
    ratios = (np.log(PEAKS) - 12).set_axis(list("wxyz"), axis=1).assign(reference=0.0)
    assert len(read(ratios).matrix) == 5


def test_a_family_is_found_beside_more_annotations(read):
    letters = pd.DataFrame(RNG.poisson(1, (60, 12)), PEAKS.index, list("ACDEFGHIKLMN")).add_suffix(" Count")
    table = letters.join(PEAKS.add_prefix("Intensity ")).join((PEAKS // 1e4).add_prefix("Experiment "))
    with pytest.raises(ValueError, match="each sample: Intensity, Experiment"):
        read(table)


def test_compounds_named_mostly_by_numbers(read):
    names = pd.Index([f"acid {k}" if k < 20 else str(k * k) for k in range(60)], name="Metabolite")
    assert list(read(PEAKS.set_axis(names)).matrix) == list(names)


def test_names_for_only_half_of_the_columns_are_no_title(read):
    rows = pd.DataFrame(RNG.random((3, 80))).to_csv(index=False, header=False)
    with pytest.raises(ValueError, match="row 1 has 40 names"):
        read(",".join(f"s{k}" for k in range(40)) + "\n" + rows)


def test_the_axis_of_a_spectrum_names_the_variables(read):
    spectra = PEAKS.set_axis(pd.Index((np.arange(60) * 0.04).round(2), name="bucket [ppm]"))
    np.testing.assert_array_equal(read(spectra).matrix, PEAKS.T)


READINGS = pd.DataFrame(RNG.normal(8, 1, (60, 4)).round(3), columns=["speed", "heat", "load", "wear"])
PLANS = {
    "subjects": np.repeat(RNG.choice(900, 20, replace=False), 3),
    "uneven subjects": np.repeat(np.arange(12) * 5 % 12 + 101, [4, 6] * 6),
    "a clock read at times": np.sort(RNG.permutation(240)[:60].reshape(4, 15) * 60).ravel(),
}


@pytest.mark.parametrize("plan", PLANS)
def test_a_column_that_follows_a_plan_goes_aside_under_any_name(read, plan):
    table = READINGS.assign(Kennung=PLANS[plan]).to_csv(index=False)
    assert list(read(table).matrix) == list(READINGS)
    assert "Kennung" in read(table, measurements="Kennung").matrix


def test_counts_scores_and_slow_series_follow_no_plan(read):
    whole = {"rare": RNG.poisson(0.4, 60), "score": RNG.integers(1, 4, 60) + 2}
    whole["slow"] = (20 + RNG.normal(0, 0.5, 60).cumsum()).round()
    assert read(READINGS.assign(**whole).to_csv(index=False)).matrix.shape == (60, 7)


def test_distinct_whole_numbers_in_the_first_column(read):
    counts = (PEAKS // 10).set_axis(list("wxyz"), axis=1).astype(int).drop_duplicates("w")
    table = counts[["w"]].reset_index(drop=True).join(READINGS).to_csv(index=False)
    with pytest.raises(ValueError, match="'w' are all different"):
        read(table)
    assert "w" in read(table, measurements="w").matrix
    assert read(table, "columns", annotations="w").matrix.index[0] == str(counts["w"].iloc[0])


def test_a_wide_table_whose_rows_differ_like_variables_is_not_read_by_its_shape(read):
    genes = PEAKS.iloc[:20].rename_axis(None)
    cells = pd.concat([genes * RNG.lognormal(0, 0.3, genes.shape) for _ in range(12)], axis=1)
    with pytest.raises(ValueError, match="could be in rows"):
        read(cells.set_axis([f"c{k}" for k in range(48)], axis=1))
    assert read(PEAKS.T).matrix.shape == (4, 60)


NAMES = [a + b for a in "BCDFGH" for b in "KLMNP"]
REGIONS = pd.DataFrame((RNG.normal(3, 0.3, (40, 1)) + RNG.normal(0, 0.2, (40, 30))).round(3), columns=NAMES)


@pytest.mark.parametrize(
    ("table", "doubts"),
    [
        (REGIONS.assign(MeanDepth=REGIONS.iloc[:, :15] @ RNG.dirichlet(np.ones(15))), ["MeanDepth"]),
        (REGIONS.assign(east=RNG.normal(3, 1, 40), size=RNG.integers(90, 900, 40)), ["east", "size"]),
        (REGIONS.assign(SOIL=list("uv") * 20, EAST=RNG.normal(3, 1, 40)), ["EAST"]),
    ],
    ids=["a weighted mean", "named unlike, beside an annotation", "beyond text"],
)
def test_one_sign_beside_many_variables_is_a_question(read, table, doubts):
    with pytest.raises(ValueError, match=f"{doubts[0]!r} is in doubt"):
        read(table.rename_axis("subject"))
    assert list(read(table.rename_axis("subject"), annotations=doubts).matrix) == NAMES


def test_one_message_names_every_word_and_the_lines_that_hold_them(read):
    table = "gene,a,b,c\nX,1.5,2,3\nsize,big,wee,big\nY,2,3,5\nZ,1,1,2\n"
    with pytest.raises(ValueError, match=r"(?s)annotations=.*: 'size'.*missing=.*: big, wee"):
        read(table)
    assert list(read(table, annotations="size").matrix) == list("XYZ")


@pytest.mark.parametrize(
    ("text", "way"),
    [
        (",,a,b,c\n,,u,u,v\nX,p,1.5,2,3\nY,q,2.5,1,7\n", "rows"),
        ("a,b,c,Name\n#!{Description},,,Name\n#!{Type}E,E,E,T\n1.5,2,3,X\n2.5,1,7,Y\n", "rows"),
        ("~A name X Y\na 1.5 2.5\nb 2 1\nc 3 7\n", "columns"),
    ],
    ids=["two blank corners", "comments below the header", "a mark before the header"],
)
def test_headers_of_other_programs(read, text, way):
    expected = {"X": {"a": 1.5, "b": 2, "c": 3}, "Y": {"a": 2.5, "b": 1, "c": 7}}
    assert read(text, way).matrix.to_dict() == expected


def test_prices_that_end_in_nines_are_no_gaps(read):
    prices = READINGS.assign(price=RNG.choice([99, 199, 299, 499, 999], 60))
    assert read(prices.to_csv(index=False), measurements="price").matrix.notna().all(axis=None)


def test_a_long_table_of_subjects_and_times_is_not_guessed(read):
    rows = [(f"p{k}", time, k * k / 7 + len(time)) for k in range(9) for time in ("early", "noon", "late")]
    with pytest.raises(ValueError, match="labels="):
        read(pd.DataFrame(rows, columns=["Subject", "Time", "Score"]).to_csv(index=False))


def test_the_columns_of_a_table_without_a_header_go_by_their_numbers(read):
    table = READINGS.assign(visit=PLANS["subjects"]).to_csv(index=False, header=False)
    np.testing.assert_array_equal(read(table).matrix, READINGS)
    assert "4" in read(table, measurements="4").matrix and "3" not in read(table, annotations="3").matrix


def test_many_variables_of_a_second_sort_are_asked_about(read):
    depths = pd.concat([REGIONS.add_prefix(side) for side in "abc"], axis=1).add_suffix(" depth")
    table = depths.join((1000 * REGIONS).add_suffix(" volume"))
    with pytest.raises(ValueError, match=r"'BK volume', .* are in doubt"):
        read(table.rename_axis("subject"))
    assert list(read(table.rename_axis("subject"), measurements=list(table)[90:]).matrix) == list(table)


def test_comments_within_a_table_are_left_out_but_a_row_may_start_like_one(read):
    text = "# model\ngene,a,b,c\n# step 0.1\n# 0.5, 0.7\nX,1.5,2,3\n# reads,9,4,7\nY,2.5,1,7\n# done\n"
    assert list(read(text).matrix) == ["X", "reads", "Y"]


def test_many_rows_for_each_subject_are_not_taken_for_samples(read):
    keys = pd.MultiIndex.from_product(
        [list("pqr"), ["left", "right"], range(10)], names=["subject", "tract", "nodeID"]
    )
    table = READINGS[["heat", "wear"]].set_axis(keys)
    with pytest.raises(ValueError, match="long table"):
        read(table)
    assert read(table, values="heat", labels="tract").matrix.shape == (30, 2)


def test_a_first_column_that_only_rises_may_be_an_axis(read):
    table = READINGS.set_axis(pd.Index(RNG.exponential(9, 60).cumsum().round(4), name="Tiefe"))
    with pytest.raises(ValueError, match=r"'Tiefe' .* may name the rows"):
        read(table)
    assert list(read(table, "columns", annotations="Tiefe").matrix) == list(READINGS)
    assert "Tiefe" in read(table, measurements="Tiefe").matrix


def test_a_run_is_one_sample_however_many_columns_name_a_variable(read):
    levels = [range(1, 7), ["P", "Q"], ["y4", "y7"], ["H", "L"]]
    keys = pd.MultiIndex.from_product(levels, names=["Run", "Protein", "Fragment", "Isotope"])
    table = pd.DataFrame({"Intensity": PEAKS["run_0"].to_numpy()[:48]}, keys)
    matrix = read(table).matrix
    assert matrix.shape == (6, 8) and matrix.loc["2", "Q y4 L"] == table.loc[(2, "Q", "y4", "L")].item()


def test_a_replicate_needs_its_strain_to_name_a_sample(read):
    levels = [["wt", "ko"], [1, 2, 3], list("uvwxyz")]
    keys = pd.MultiIndex.from_product(levels, names=["Strain", "Replicate", "Gene"])
    matrix = read(pd.DataFrame({"Level": PEAKS["run_0"].to_numpy()[:36]}, keys)).matrix
    assert list(matrix) == levels[2] and matrix.index[4] == "ko 2"


def test_short_codes_for_a_gap_beside_a_long_one(read):
    k = np.arange(60)
    survey = pd.DataFrame({"weight": 95 + k * k % 47, "age": 20 + k * k % 23, "smokes": k * k % 7 % 2})
    survey = survey.assign(pain=k**3 % 11 % 10)
    coded = survey.copy()
    coded.iloc[:3, :3] = [999, 99, 9]
    expected = survey.mask(coded != survey)
    assert (expected["weight"] == 99).any() and (expected["pain"] == 9).any()
    np.testing.assert_array_equal(read(coded.to_csv(index=False)).matrix, expected)


def test_a_preamble_of_prose_and_numbers(read):
    prose = "Soil survey\n12 Mill Road, floor 3\nCodes: 1 is forest and 2 is meadow or field\n\n"
    np.testing.assert_array_equal(read(prose + READINGS.to_csv(sep=" ", index=False)).matrix, READINGS)


def test_indicators_of_one_class_are_one_question(read):
    indicators = pd.get_dummies(np.arange(60) ** 3 % 61 % 12, prefix="m", dtype=int)
    table = READINGS.join(indicators).to_csv(index=False)
    with pytest.raises(ValueError, match=f"{', '.join(map(repr, indicators))} are in doubt"):
        read(table)
    assert list(read(table, annotations=list(indicators)).matrix) == list(READINGS)


@pytest.mark.parametrize(
    "table",
    [
        READINGS.assign(smokes=np.repeat([0, 1], 30)),
        READINGS.assign(Jahr=2001 + np.arange(60) ** 3 % 61 % 15),
        READINGS.assign(**{"Elevation (m)": RNG.integers(200, 900, 60)}),
        READINGS[:5].assign(Notes=np.nan),
    ],
    ids=["two blocks", "years", "a place", "empty in a short table"],
)
def test_what_is_not_measured_freely_goes_aside(read, table):
    assert list(read(table.to_csv(index=False)).matrix) == list(READINGS)


@pytest.mark.parametrize("keys", [("X1", "X2"), ("a", "b")])
def test_a_melted_table_with_bare_headings_and_numbered_keys(read, keys):
    wide = READINGS[:15].set_axis(range(1, 5), axis=1).rename_axis(index=keys[0], columns=keys[1])
    table = wide.stack().rename("v").to_csv()
    with pytest.raises(ValueError, match=r"long table.*labels="):
        read(table)
    np.testing.assert_array_equal(read(table, values="v", labels=keys[1]).matrix, wide)


def test_two_columns_of_numbers_beside_repeated_names_may_be_long(read):
    with pytest.raises(ValueError, match=r"repeat the names in Stoff.*long table"):
        read(READINGS[["heat", "wear"]].assign(Stoff=list("uvw") * 20).to_csv(index=False))


def test_the_question_of_orientation_brings_those_that_would_follow(read):
    table = READINGS.rename(index="r{}".format).astype(object)
    table.iloc[3, 1] = "ND"
    with pytest.raises(ValueError, match=r"(?s)could be in rows.*Either way, 'ND'.*missing="):
        read(table)


def test_the_question_of_orientation_brings_even_a_doubt_of_all_samples(read):
    table = pd.DataFrame(np.random.default_rng(9).lognormal(0, 1, (60, 4)), columns=list("wxyz"))
    table["z"] = table["y"] * 3
    with pytest.raises(ValueError, match=r"(?s)could be in rows.*With variables in rows.*too few are alike"):
        read(table.rename(index="g{}".format))


def test_a_column_goes_aside_by_its_name_from_two_header_rows(read):
    text = "time,algae,algae,heat,heat\n,mg,cells,C,F\n1,1.5,20,7,45\n2,2.5,31,9,48\n3,0.5,11,8,46\n"
    reading = read(text, annotations="algae cells")
    assert list(reading.matrix) == ["algae mg", "heat C", "heat F"] and "you said so" in reading.account


def test_a_name_for_each_well_does_not_hide_a_long_table(read):
    keys = pd.MultiIndex.from_product([[f"m{k}" for k in range(14)], NAMES[:15]], names=["Maus", "Ziel"])
    wells = pd.DataFrame(
        np.random.default_rng(1).random((210, 3)), keys, ["Ct", "peak", "limit"]
    ).reset_index()
    wells = wells.rename(index="well {}".format).rename_axis("ID")
    with pytest.raises(ValueError, match="long table"):
        read(wells)
    assert read(wells, values="Ct", labels="Ziel").matrix.shape == (14, 15)


def test_averages_among_samples_that_are_named_by_minutes(read):
    table = PEAKS.add_suffix(" min").assign(**{"5 min average": (PEAKS["run_0"] * PEAKS["run_1"]) ** 0.5})
    with pytest.raises(ValueError, match="'5 min average' is in doubt"):
        read(table)


def test_a_gene_that_is_named_like_a_code_stays(read):
    counts = (PEAKS // 100).rename(index={"f30": "Rep"})
    assert list(read(counts).matrix) == list(counts.index)


def test_a_reference_that_was_computed_from_the_samples_is_a_question(read):
    table = PEAKS.assign(pseudo_ref=np.exp(np.log(PEAKS).mean(axis=1)).round(2))
    with pytest.raises(ValueError, match="'pseudo_ref' is in doubt"):
        read(table)
    np.testing.assert_array_equal(read(table, annotations="pseudo_ref").matrix, PEAKS.T)


def test_days_that_cross_with_hours_make_no_long_table(read):
    times = pd.date_range("2024", periods=24 * 28, freq="h")
    table = pd.DataFrame({"year": 2024, "month": 1, "day": times.day, "hour": times.hour, "wind": "N"})
    table.loc[::5, "wind"] = "S"
    table[list(READINGS)] = np.random.default_rng(2).random((len(times), 4))
    assert list(read(table.to_csv(index=False)).matrix) == list(READINGS)


def test_a_species_that_is_nearly_everywhere_is_no_indicator(read):
    found = (REGIONS > 3).astype(int).assign(PPP=(np.arange(40) % 13 != 5).astype(int))
    assert list(read(found.rename_axis("sample")).matrix) == list(found)


def test_an_odd_name_beside_statistics_is_a_question(read):
    rng = np.random.default_rng(3)
    ratios = pd.DataFrame(rng.normal(size=(60, 6)).round(3), PEAKS.index).add_prefix("channel ")
    tests = pd.DataFrame({"P.Value": rng.random(60), "t.treated": rng.normal(0, 2, 60)}, PEAKS.index)
    with pytest.raises(ValueError, match=r"'t\.treated' is in doubt"):
        read(tests.join(ratios))
    np.testing.assert_array_equal(read(tests.join(ratios), annotations="t.treated").matrix, ratios.T)


def test_a_ratio_to_the_blank_is_no_blank(read):
    ratios = pd.DataFrame({"Blank_ratio": np.random.default_rng(4).random(60).round(3)}, PEAKS.index)
    np.testing.assert_array_equal(read(ratios.join(PEAKS)).matrix, PEAKS.T)


def test_one_odd_name_after_many_samples_is_a_question(read):
    table = peaks(np.random.default_rng(6), 25).rename(columns={"run_24": "All"})
    with pytest.raises(ValueError, match="'All' is in doubt"):
        read(table)
    assert len(read(table, measurements="All").matrix) == 25


def test_the_variables_of_a_long_table_may_seldom_repeat(read):
    table = READINGS[["heat", "wear"]].assign(gene_id=[f"g{k % 50}" for k in range(60)])
    table["sample"] = np.repeat(list("uvw"), 20)
    assert read(table.to_csv(index=False), values="heat", labels="gene_id").matrix.shape == (3, 50)


def test_a_single_column_beside_genes_is_one_sample(read):
    np.testing.assert_array_equal(read(PEAKS[["run_0"]]).matrix, PEAKS[["run_0"]].T)


def test_a_log_is_refused(read):
    log = "".join("set " * (1 + (k + 1) % 2) + f"{k}\n" for k in range(30))
    with pytest.raises(ValueError, match="save its table as a file of its own"):
        read(log + READINGS.to_csv(sep=" ", index=False) + log)


def test_a_name_deep_among_the_columns_does_not_turn_the_table(read):
    table = pd.concat([REGIONS.add_prefix(side) for side in "abcd"], axis=1).rename(columns={"cBK": "MZ"})
    np.testing.assert_array_equal(read(table[:6].to_csv(index=False)).matrix, table[:6])


@pytest.mark.parametrize(
    ("table", "way"),
    [
        (PEAKS.rename_axis("SAMPLE").assign(Phylum=list("uv") * 30), "rows"),
        (PEAKS.rename_axis("Molecule").assign(Class=["PC", "TG"] * 30), "rows"),
        (peaks(np.random.default_rng(1), 24).T.rename_axis("#OTU ID"), "columns"),
    ],
    ids=["sample above the variables", "a class of lipids", "a corner that was not turned"],
)
def test_a_heading_that_the_table_contradicts_does_not_decide(read, table, way):
    with pytest.raises(ValueError, match="could be in rows"):
        read(table)
    assert list(read(table, way).matrix) == list(PEAKS.index)


def test_names_with_a_few_repeats_still_label_the_rows(read):
    table = PEAKS.rename(index={"f1": "f0"}).rename_axis("Ion").reset_index().rename_axis("Rej")
    text = table.set_axis(pd.Index([0] * 60, name="Rej")).to_csv()
    with pytest.raises(ValueError, match="could be in rows"):
        read(text)
    assert list(read(text, "rows").matrix)[:3] == ["f0", "f0.1", "f2"]


def test_families_with_their_samples_in_brackets(read):
    table = PEAKS.rename(columns="Area[{}]".format).join((PEAKS // 9).rename(columns="Height[{}]".format))
    with pytest.raises(ValueError, match="each sample: Area, Height"):
        read(table)
    assert list(read(table, values="Area").matrix.index) == list(PEAKS)


def test_a_total_among_the_samples_may_be_a_company(read):
    table = READINGS.rename(index=lambda k: "Total" if k == 30 else f"firm {k}")
    with pytest.raises(ValueError, match="'Total' is in doubt"):
        read(table, "columns")
    assert len(read(table, "columns", measurements="Total").matrix) == 60


def test_flags_and_empty_columns_are_no_variables(read):
    table = READINGS.assign(**{"heat QC": [2, 2, 2, 6, 2, 3] * 10, "Notes": np.nan})
    assert list(read(table.to_csv(index=False)).matrix) == list(READINGS)


def test_both_coordinates_of_an_image_go(read):
    table = READINGS.assign(x=np.tile(np.arange(6) * 4.04, 10), y=np.repeat(np.arange(10), 6), a=0.5, b=0.25)
    with pytest.raises(ValueError, match="'x', 'y' are in doubt: coordinates"):
        read(table.to_csv(index=False))


def test_lineages_that_end_unnamed_are_variables(read):
    names = [f"k__Fungi;p__P{k};{'c__Agarico' if k % 4 else '__'}" for k in range(60)]
    assert list(read((PEAKS // 100).set_axis(names)).matrix) == names


def test_a_total_of_some_more_and_some_less_is_a_question(read):
    table = REGIONS.assign(**{"TOTAL FA": REGIONS.iloc[:, 3:25].sum(axis=1) + np.arange(40) % 7 / 3})
    with pytest.raises(ValueError, match="'TOTAL FA' is in doubt"):
        read(table.rename_axis("subject"))


@pytest.mark.parametrize(
    "design",
    [
        {"Days": [0, 6, 14] * 4},
        {"Dünger": np.array([0, 100, 150, 200])[np.arange(60) ** 3 % 61 % 4]},
        {"stream": list("uv") * 30, "corner": 1 + np.arange(60) ** 3 % 61 % 2, "bank": list("lr") * 30},
    ],
    ids=["days", "doses", "between columns of text"],
)
def test_a_design_that_comes_first_is_a_question(read, design):
    table = pd.DataFrame(design).join(READINGS).to_csv(index=False)
    with pytest.raises(ValueError, match="is in doubt: few different values"):
        read(table, "columns")
    assert list(read(table, "columns", annotations=list(design)).matrix) == list(READINGS)


def test_several_measurements_of_each_compound_under_its_name(read):
    areas = (PEAKS.T.iloc[:, :5] // 1).astype(int)
    rows = [
        ",".join([name, *(f"{k}.{n % 97},{n}" for k, n in enumerate(row))]) for name, row in areas.iterrows()
    ]
    text = "\n".join(
        ["Sample," + ",,".join(f"acid {k}" for k in "uvwxy") + ",", "File" + ",RT,Area" * 5, *rows]
    )
    with pytest.raises(ValueError, match="each sample: RT, Area"):
        read(text, "columns")
    matrix = read(text, "columns", values="Area").matrix
    assert list(matrix)[-1] == "acid y" and (matrix.to_numpy() == areas.to_numpy()).all()


def test_samples_that_are_listed_again_as_shares(read):
    amounts = REGIONS.rename_axis("subject")
    twice = pd.concat([amounts, amounts.div(amounts.sum(axis=1), axis=0)])
    with pytest.raises(ValueError, match="lists samples again"):
        read(twice)
    assert len(read(twice, measurements="0").matrix) == 80
    again = pd.concat([amounts, amounts[::-1].set_axis(amounts.index)])
    with pytest.raises(ValueError, match="lists samples again"):
        read(again)
    assert len(read(again.assign(visit=np.repeat(["first", "last"], 40))).matrix) == 80


def test_a_long_table_with_a_third_key_is_not_read_as_it_stands(read):
    levels = [["s1", "s2", "s3"], ["larva", "adult"], NAMES]
    keys = pd.MultiIndex.from_product(levels, names=["sampleID", "stage", "scientificName"])
    table = pd.DataFrame({"found": np.arange(180) ** 2 % 47, "density": np.arange(180) ** 3 % 53 / 2}, keys)
    with pytest.raises(ValueError, match=r"row for each 'sampleID stage' and 'scientificName'.*values="):
        read(table)
    assert read(table, values="found", labels="scientificName").matrix.shape == (6, 30)


def test_series_that_rise_together_follow_their_heading(read):
    growth = (READINGS / 8).cumsum().rename(index="s{}".format).rename_axis("sample")
    assert list(read(growth).matrix) == list(READINGS)
    assert list(read(REGIONS.assign(batch=list("uv") * 20).rename_axis("sample")).matrix) == NAMES


def test_a_class_below_a_phylum_is_no_class_of_samples(read):
    taxa = READINGS.rename(index="t{}".format).assign(Phylum=list("uv") * 30, Class=list("wxyz") * 15)
    with pytest.raises(ValueError, match="could be in rows"):
        read(taxa)


def test_counts_that_are_mostly_the_same_are_two_measurements(read):
    rng = np.random.default_rng(7)
    unique = pd.DataFrame(rng.poisson(rng.uniform(9, 60, (60, 1)), (60, 4)), PEAKS.index, list("wxyz"))
    every = unique + (np.arange(60) % 4 == 0)[:, None] * rng.poisson(30, unique.shape)
    table = pd.concat({"All": every, "Own": unique}, axis=1).rename_axis(None)
    with pytest.raises(ValueError, match="each sample: All, Own"):
        read(table, "rows")
    np.testing.assert_array_equal(read(table, "rows", values="Own").matrix, unique.T)


def test_settings_below_a_table_are_no_variables(read):
    settings = "\nSettings:\nLOW:,2.5\nSHARE:,40\n"
    table = peaks(np.random.default_rng(8), 8)
    assert list(read(table.to_csv() + settings).matrix) == list(table.index)
