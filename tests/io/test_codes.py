"""Among variables of mixed units, what may be a code or a subtotal is neither kept nor lost in silence."""

import re

import numpy as np
import pandas as pd
import pytest

from corrgraph.io import read_file

RNG = np.random.default_rng(0)
N_ROWS = 120
MIXED = pd.DataFrame(
    RNG.lognormal([0, 5, 2, 7], 0.2, (N_ROWS, 4)).round(3), columns=["salt", "mass", "heat", "flow"]
)


@pytest.fixture
def read(tmp_path):
    def read(table, **options):
        table.to_csv(tmp_path / "table.csv", index=table.index.dtype.kind != "i")
        return read_file(tmp_path / "table.csv", **options).matrix

    return read


def amid(name, values):
    table = MIXED.copy()
    table.insert(2, name, values)
    return table


SELDOM = (np.arange(N_ROWS) ** 3 % 61 < 6).astype(int)
DOUBTFUL = {
    "shaded": RNG.integers(1, 3, N_ROWS),
    "salted": 50 * (RNG.random(N_ROWS) < 0.1),
    "tray": RNG.integers(1, 21, N_ROWS),
    "soil": RNG.choice([1, 2, 3, 4], N_ROWS, p=[0.6, 0.25, 0.1, 0.05]),
    "seed number": RNG.poisson(40, N_ROWS),
    "days_after_sowing": RNG.integers(0, 9, N_ROWS).cumsum(),
    "grade": np.sort(RNG.integers(30, 41, N_ROWS)),
    "elapsed": np.arange(N_ROWS) ** 1.2,
    "Time": RNG.choice([15, 45, 90, 180], N_ROWS),
    "decimal date": 2020 - np.arange(N_ROWS) ** 2 / 365,
    "Sample depth (cm)": np.r_[np.arange(50) ** 1.1, np.arange(70) ** 1.1],
    "product": RNG.permutation(N_ROWS) % 6 + 11,
    "call": np.tile([7, 14, 28], N_ROWS // 3),
    "Rep_mean": RNG.choice([1.5, 2, 2.5], N_ROWS),
    "lesion_type_1": RNG.choice(9000, 40)[RNG.integers(0, 40, N_ROWS)],
    "valid": 1 - SELDOM,
    "species": np.array([47, 47, 25, 47, 47, 2, 46])[np.arange(N_ROWS) % 7],
    "spacing": np.where(SELDOM, 0.9, 1.2),
    "status": 800_000_000 + 10 ** (np.arange(N_ROWS) % 7) * (np.arange(N_ROWS) % 3 == 0) * np.arange(N_ROWS),
    "Time of Day": np.arange(N_ROWS) ** 2 % 83 / 7 + 6,
    "flux_QC": np.arange(N_ROWS) ** 2 % 83 / 83,
    "heat_sem": np.arange(N_ROWS) ** 2 % 89 / 89,
    "COD": 40 + np.arange(N_ROWS) ** 2 % 97,
    "district": [f"{k:05}" for k in RNG.integers(1000, 30000, N_ROWS)],
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_one_sign_of_a_code_is_a_question(read, name):
    table = amid(name, DOUBTFUL[name])
    with pytest.raises(ValueError, match=re.escape(f"column '{name}' is in doubt")):
        read(table)
    assert list(read(table, annotations=name)) == list(MIXED)
    assert list(read(table, measurements=name)) == list(table)


@pytest.mark.parametrize(
    "values",
    [
        np.array([0, 0, 0, 0, 0, 0, 1, 1, 1, 2, 3, 9])[np.arange(N_ROWS) ** 3 % 61 % 12],
        19 + np.arange(N_ROWS) ** 3 % 61 % 3,
        np.r_[310, 455, 402, 977, 518, 640, 333, 429, [np.nan] * (N_ROWS - 8)],
    ],
    ids=["a count", "a coarse reading", "measured in a few samples"],
)
def test_few_values_among_the_measurements_may_be_no_sign(read, values):
    assert list(read(table := amid("lamps", values))) == list(table)


def test_one_answer_settles_all_other_doubts(read):
    table = MIXED.assign(**{name: DOUBTFUL[name] for name in ("tray", "soil", "elapsed")})
    assert list(read(table, doubtful="keep", annotations="tray")) == [*MIXED, "soil", "elapsed"]
    assert list(read(table, doubtful="drop", measurements="soil")) == [*MIXED, "soil"]
    assert "few different values): tray, soil" in read(table, doubtful="keep").attrs["reading"]
    with pytest.raises(ValueError, match="doubtful must be"):
        read(table, doubtful="yes")


def test_a_code_is_found_in_the_midst_of_a_logger_table(read):
    table = pd.DataFrame(np.random.default_rng(1).lognormal(size=(N_ROWS, 160))).add_prefix("probe ")
    table.insert(80, "state", DOUBTFUL["soil"])
    with pytest.raises(ValueError, match="column 'state' is in doubt"):
        read(table)


def test_a_clock_in_another_unit_is_asked_about_with_it(read):
    with pytest.raises(ValueError, match="'elapsed', 'frac' are in doubt: a time"):
        read(MIXED.assign(elapsed=DOUBTFUL["elapsed"], frac=7 + DOUBTFUL["elapsed"] / 86_400))


def test_what_stands_beside_shares_is_a_question(read):
    rng = np.random.default_rng(1)
    shares = pd.DataFrame(rng.dirichlet(np.ones(12), N_ROWS).round(4), columns=list("abcdefghijkl"))
    assert list(read(shares)) == list(shares)
    with pytest.raises(ValueError, match="'chance', 'fit' are in doubt: outside the shares"):
        read(shares.assign(chance=rng.random(N_ROWS) / 100, fit=rng.random(N_ROWS)))


def test_an_undated_last_row_takes_no_name_from_the_next_column(read):
    days = [*pd.date_range("2024-01-01", periods=N_ROWS - 1).strftime("%Y-%m-%d"), ""]
    table = pd.DataFrame({"day": days, "rival": [f"club {k}" for k in range(N_ROWS - 1)] + ["Per hour"]})
    assert list(read(table.join(MIXED)).index) == list(pd.to_datetime(days[:-1]))


def test_the_hours_of_each_day_are_no_variables(read):
    times = pd.date_range("2024-01-01", periods=N_ROWS, freq="h")
    table = pd.DataFrame({"Date": times.strftime("%Y-%m-%d"), "Heures": times.strftime("%H:%M")})
    assert list(read(table.join(MIXED)).index) == list(times)


def test_a_block_for_each_measurement_is_refused_whatever_else_was_answered(read):
    vials = pd.DataFrame({"plate": "P-1", "vial": [f"v{k % 19}" for k in range(20)]})
    blocks = [vials.join(MIXED[:20] ** k).assign(status=f"ok {k}", last=MIXED["salt"] + k) for k in (1, 2, 3)]
    with pytest.raises(ValueError, match="lists samples again"):
        read(pd.concat(blocks), variables="columns", measurements="heat")


@pytest.mark.parametrize(
    "top",
    ["no,1,2,3,4,\n{},\n", '{},note\nRow,S,M,H,F,"two\nlines"\nq0,q1,q2,q3,q4,q5\n'],
    ids=["numbers", "break"],
)
def test_the_names_among_several_header_rows(tmp_path, top):
    rows = MIXED.rename(index="lake {}".format).assign(note="").to_csv(header=False)
    (path := tmp_path / "table.csv").write_text(top.format(",".join(["lake", *MIXED])) + rows)
    assert list(read_file(path).matrix) == list(MIXED)


@pytest.mark.parametrize("way", [1, -1], ids=["above", "below"])
def test_the_totals_of_regions_among_their_parts_are_a_question(read, way):
    rng = np.random.default_rng(1)
    towns = pd.DataFrame(rng.lognormal(9, 1, (N_ROWS, 5)).round(), columns=list("abcde"))
    towns = towns.rename(index="town {}".format)
    parts = [towns.sum().to_frame("nation").T]
    for k, (_, own) in enumerate(towns.groupby(np.arange(N_ROWS) // 30)):
        parts += [own.sum().to_frame(f"shire {k}").T, own]
    table = pd.concat(parts).assign(rate=rng.random(N_ROWS + 5))[::way]
    with pytest.raises(ValueError, match=r"'shire 2'.* in doubt: the sum of the rows"):
        read(table, variables="columns")
    assert list(read(table, variables="columns", doubtful="drop").index) == list(towns.index[::way])


def test_times_of_day_show_where_the_samples_are(read):
    table = pd.DataFrame(np.random.default_rng(1).random((N_ROWS, 5)), columns=list("abcde"))
    assert read(table.rename(index=lambda k: f"14:{k // 60:02}:{k % 60:02}")).shape == table.shape


def test_nines_far_out_in_two_variables_are_gaps(read):
    table = MIXED.assign(salt=[9999, *MIXED["salt"][1:]], heat=[*MIXED["heat"][1:], 9999])
    assert read(table).isna().sum().tolist() == [1, 0, 1, 0]


def test_genotypes_with_two_values_stay_among_the_others(read):
    calls = pd.DataFrame(np.random.default_rng(1).binomial(2, 0.2, (N_ROWS, 30))).add_prefix("rs10")
    calls["rs1029"] = SELDOM
    assert list(read(calls)) == list(calls)


def test_a_rare_taxon_may_have_a_name_like_a_time_or_a_place(read):
    names = ["Weeksella virosa", "Bifidobacterium longum", "Bifidobacterium catenulatum"]
    amounts = {name: np.roll(SELDOM, k) * MIXED["salt"] for k, name in enumerate(names)}
    assert list(read(table := MIXED.assign(**amounts))) == list(table)


@pytest.mark.parametrize(
    "measures", [["Red", "Green", "Detection Pval"], ["Methylated signal", "Unmethylated signal"]]
)
def test_two_channels_of_each_sample_are_two_measurements(read, measures):
    names = [f"chip{k} {measure}" for k in range(6) for measure in measures]
    table = pd.DataFrame(np.random.default_rng(1).lognormal(7, 1, (N_ROWS, len(names))), columns=names)
    table = table.rename(index="cg{:08}".format)
    with pytest.raises(ValueError, match="several measurements of each sample"):
        read(table)
    assert list(read(table, values=measures[1]).index) == [f"chip{k}" for k in range(6)]


def test_a_sample_that_lacks_the_other_measurements_stays_in_its_family(read):
    rng = np.random.default_rng(1)
    betas = pd.DataFrame(rng.random((N_ROWS, 7))).add_prefix("beta ")
    table = betas.join(pd.DataFrame(rng.poisson(900, (N_ROWS, 4))).add_suffix(".Intensity"))
    matrix = read(table.rename(index="cg{:08}".format), values="beta")
    np.testing.assert_allclose(matrix.T, betas)


def test_scattered_codes_among_scores_are_a_question(read):
    names = ["calm", "tense", "glad", "weary", "keen", "bored"]
    table = pd.DataFrame(np.random.default_rng(1).integers(1, 8, (N_ROWS, 6)), columns=names)
    table.insert(3, "doing", np.array([10, 21, 45, 88])[np.arange(N_ROWS) ** 3 % 61 % 4])
    with pytest.raises(ValueError, match="column 'doing' is in doubt"):
        read(table)


def test_a_count_that_is_named_as_a_total_is_a_question(read):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(900, 99, (N_ROWS, 10)).round(1), columns=list("abcdefghij"))
    with pytest.raises(ValueError, match="'Total beads' is in doubt"):
        read(table.assign(**{"Total beads": rng.poisson(700, N_ROWS)}))


def test_a_sample_that_is_listed_for_each_of_its_species_is_refused(read):
    hauls = MIXED[:40].rename(index="haul {}".format).rename_axis("sample")
    with pytest.raises(ValueError, match=r"(?s)lists samples again.*long table"):
        read(hauls.loc[hauls.index.repeat(3)])


def test_a_peptide_with_two_charges_is_two_variables(read):
    keys = [["pA", "pB", "pC", "pD"], [2, 3], [1, 2, 3]]
    table = pd.MultiIndex.from_product(keys, names=["Peptide", "Charge", "Run"]).to_frame(index=False)[:-3]
    table.insert(2, "Replicate", table["Run"])
    assert read(table.assign(Area=MIXED["mass"]), values="Area").shape == (3, 7)


def test_short_rows_of_settings_above_the_table_of_a_sheet(tmp_path):
    table = pd.concat([MIXED.add_suffix(f" {side}") * k for k, side in enumerate("abcd", 1)], axis=1)[:30]
    rows = [["Lamp", "power", "angle"], [None, 40, 12.5], list(table), *table.to_numpy().tolist()]
    pd.DataFrame(rows).to_excel(tmp_path / "log.xlsx", header=False, index=False)
    assert list(read_file(tmp_path / "log.xlsx", "columns").matrix) == list(table)


def test_a_wide_table_with_empty_cells_for_absent_species_may_lie_either_way(read):
    is_seen = np.random.default_rng(1).random((24, 90)) < np.linspace(0.05, 0.6, 24)[:, None]
    table = pd.DataFrame(np.where(is_seen, 1, np.nan)).add_prefix("shore ")
    with pytest.raises(ValueError, match="could be in rows"):
        read(table.rename(index=lambda k: "abcdefghijklmnopqrstuvwx"[k] * 3))


def test_an_outcome_that_comes_first_is_a_question(read):
    with pytest.raises(ValueError, match="'correct' is in doubt"):
        read(pd.DataFrame({"correct": 1 - SELDOM}).join(MIXED))


def test_a_variable_deep_among_the_rows_may_have_any_name(read):
    counts = pd.DataFrame(RNG.poisson(RNG.lognormal(5, 1, (N_ROWS, 1)), (N_ROWS, 5))).add_prefix("s")
    counts = counts.rename(index=lambda k: "G:E:N:E" if k == 40 else f"variant {k}")
    assert list(read(counts, variables="rows")) == list(counts.index)


def test_scores_on_one_scale_stay_even_if_they_come_first(read):
    table = pd.DataFrame(RNG.integers(1, 6, (N_ROWS, 3)), columns=["sweet", "sour", "firm"]).join(MIXED)
    assert list(read(table)) == list(table)


def test_what_stands_before_the_items_of_a_questionnaire_is_a_question(read):
    items = pd.DataFrame(RNG.integers(1, 8, (N_ROWS, 24))).add_prefix("q")
    with pytest.raises(ValueError, match="'suburb' is in doubt"):
        read(pd.DataFrame({"suburb": RNG.integers(1, 8, N_ROWS)}).join(items))


def test_coarse_readings_that_come_first_are_a_question(read):
    density = np.array([190, 180, 740, 520])[RNG.permutation(N_ROWS) % 4]
    with pytest.raises(ValueError, match="'density' is in doubt"):
        read(pd.DataFrame({"density": density}).join(MIXED))


def test_two_rounds_of_a_survey_make_no_long_table(read):
    table = MIXED.assign(run=np.repeat([1, 2], N_ROWS // 2)).rename(index=lambda k: f"field {k % 60}")
    assert read(table.rename_axis("field")).shape == MIXED.shape


def test_a_small_sheet_before_a_far_larger_one_is_a_question(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        MIXED[:20].to_excel(book, sheet_name="Index", index=False)
        MIXED.to_excel(book, sheet_name="Data", index=False)
    with pytest.raises(ValueError, match=r"'Data' is far larger than 'Index'.*sheet="):
        read_file(path)
    np.testing.assert_array_equal(read_file(path, sheet="Data").matrix, MIXED)


def test_a_gene_that_is_seen_once_at_most_stays_among_counts(read):
    levels = np.tile([900, 40, 0.1, 70, 300], 6)
    counts = pd.DataFrame(RNG.poisson(levels, (N_ROWS, 30))).add_prefix("g")
    counts = counts.assign(g2=counts["g3"], g27=counts["g28"], g12=SELDOM)
    assert list(read(counts.rename(index="sample {}".format))) == list(counts)


def test_a_subtotal_is_a_question_unless_its_name_tells(read):
    subtotal = MIXED.iloc[:, :3].sum(axis=1)
    table = MIXED.assign(wet=RNG.random(N_ROWS), dry=RNG.random(N_ROWS))
    with pytest.raises(ValueError, match="'solids' is in doubt: the sum of other columns"):
        read(table.assign(solids=subtotal))
    assert list(read(table.assign(totsolids=subtotal))) == list(table)


@pytest.mark.parametrize("names", [["lat-grid", "long-grid"], ["sitelat", "sitelong"], ["Lati", "Long"]])
def test_a_pair_that_may_be_coordinates_is_a_question(read, names):
    places = pd.DataFrame(RNG.uniform(40, 50, (N_ROWS, 2)), columns=names)
    with pytest.raises(ValueError, match=f"'{names[0]}'.* in doubt: coordinates"):
        read(MIXED.join(places))


def test_settings_go_aside_even_if_they_outnumber_the_readings(read):
    settings = {f"pump {k}": k % 2 * 0.5 for k in range(8)}
    assert list(read(MIXED.assign(**settings))) == list(MIXED)


@pytest.mark.parametrize("code", [123456789, -32768])
def test_any_number_that_repeats_far_beyond_the_rest_is_a_gap(read, code):
    is_gap = np.arange(N_ROWS) % 9 == 0
    matrix = read(MIXED.assign(salt=MIXED["salt"].mask(is_gap, code)))
    np.testing.assert_array_equal(matrix["salt"], MIXED["salt"].mask(is_gap))


def test_columns_on_scales_of_their_own_are_variables(read):
    table = MIXED.rename(index="lake {}".format)
    pd.testing.assert_frame_equal(read(table), table)


def test_a_few_samples_among_many_annotations_leave_the_way_round_open(read):
    samples = pd.DataFrame(RNG.lognormal(12, 1, (N_ROWS, 1)) * RNG.lognormal(0, 0.1, (N_ROWS, 3)))
    with pytest.raises(ValueError, match="could be in rows"):
        read(MIXED.join(samples.add_prefix("run ")).rename(index="peak {}".format))


def test_a_first_column_in_doubt_is_asked_about_with_the_rest(read):
    table = pd.DataFrame({"Tiefe": RNG.exponential(9, N_ROWS).cumsum()}).join(amid("tray", DOUBTFUL["tray"]))
    with pytest.raises(ValueError, match=r"(?s)'Tiefe' are all different.*'tray' is in doubt"):
        read(table)
    assert list(read(table, annotations=["Tiefe", "tray"])) == list(MIXED)


def test_a_column_of_ages_shows_where_the_samples_are(read):
    table = pd.DataFrame(RNG.normal(3, 0.2, (N_ROWS, 4)).round(3), columns=list("wxyz"))
    table = table.assign(age=RNG.integers(20, 80, N_ROWS)).rename(index="p{}".format)
    assert list(read(table).index) == list(table.index)


def test_a_row_without_a_label_at_either_end_is_a_question(read):
    table = MIXED.rename(index=lambda k: f"lake {k}" if k else "")
    with pytest.raises(ValueError, match="'row 2' is in doubt: without a label"):
        read(table)
    assert list(read(table, annotations="row 2").index) == list(table.index[1:])
