"""The options of `corrgraph screen`, and which of them go together."""

# ruff: noqa: RUF009 - the default of a field declares its option, and typer always passes a value.
import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import typer

from corrgraph._progress import waiting

EXAMPLES = """Examples:

corrgraph screen --example --out results

corrgraph screen genes.csv --variables rows --labels symbol --out results

corrgraph screen counts.tsv --samples sheet.csv --covariates age,batch --groups donor --out results

corrgraph screen genes.csv --samples sheet.csv --condition diagnosis --out results

corrgraph screen prices.csv --log --difference --window 60 --out results"""

FILE, SAMPLES, TRANSFORMS = "Reading the file", "Samples", "Transforms"
KINDS, MODULES, TESTS, RUNNING = "Other screens", "Modules", "Significance", "Running"
# The options that set an estimator's parameter. The first take a number, or else a word.
NUMBER_OR_WORD = ("remove_factors", "max_lag", "min_lag", "shape", "window", "step", "baseline")
PARAMETERS = (
    *(*NUMBER_OR_WORD, "alpha", "threshold", "min_degree", "control", "method", "null", "ordered", "n_jobs"),
    *("random_state", "max_edges", "min_correlation", "normalize", "conditioning", "device", "skip"),
)
SCREENS = {
    "partial": "PartialCorrelationScreen",
    "responses": "BipartiteCorrelationScreen",
    "responses_file": "BipartiteCorrelationScreen",
    "condition": "DifferentialCorrelationScreen",
    "window": "RollingCorrelationScreen",
    "max_lag": "LaggedCorrelationScreen",
    "nodes": "CanonicalCorrelationScreen",
    "dependence": "DependenceScreen",
    "shape": "SubgraphScreen",
}
ORDERING = ("difference", "window", "max_lag")  # the options that need the samples in the order of time
# The options that mean nothing without one of some others.
NEEDS = {
    "keep_order": ORDERING,
    "conditioning": ("partial", "max_lag"),
    "min_lag": ("max_lag",),
    "predictive": ("responses", "responses_file"),
    "step": ("window",),
    "baseline": ("window",),
    "connectomes": ("groups",),
    "compare": ("condition",),
}
NEED_DATA = (
    *("example", "samples", "covariates", "categories", "groups", "by", "traits"),
    *("log", "log1p", "difference", "adjusted", "audit", *(name for name in SCREENS if name != "partial")),
)

Orientation = Literal["rows", "columns", "auto"]
Normalize = Literal["auto", "depth", "composition", "none"]
Conditioning = Literal["auto", "all", "neighbors", "parents", "own"]
Control = Literal["fwer", "fdr"]
Method = Literal["auto", "pearson", "spearman", "bicor"]
Null = Literal["auto", "gaussian"]


def spelt(name: str) -> str:
    """An option as it is typed."""
    return "--" + name.replace("_", "-")


def _option(panel: str | None, value: str, text: str, *names: str, default: Any = None, **more: Any) -> Any:
    """`panel` is its heading in the help, where `value` stands for what it takes."""
    look: dict[str, Any] = {"metavar": value, "help": text, "rich_help_panel": panel, "show_default": False}
    return typer.Option(default, *names, **look, **more)


def flag(panel: str | None, name: str, text: str) -> Any:
    return _option(panel, "", text, name, default=False)


def _list(panel: str, value: str, text: str) -> Any:
    return _option(panel, value, text, default=[], callback=_names)


def _names(lists: list[str]) -> list[str]:
    """The names in a repeated option. Commas part them, except within double quotes."""
    return [name for names in csv.reader(lists, skipinitialspace=True) for name in names if name]


@dataclass(frozen=True)
class FileOptions:
    """The options of `read_file`, by which `screen` and `inspect` read a file alike."""

    variables: Orientation | None = _option(FILE, "WHERE", "rows or columns; asked for if it is in doubt.")
    labels: str | None = _option(FILE, "COLUMN", "Name the variables by this, such as gene symbols.")
    annotations: list[str] = _list(FILE, "COLUMNS", "Set aside numbers that are no measurements.")
    measurements: list[str] = _list(FILE, "COLUMNS", "Keep data that look like totals or annotations.")
    doubtful: str | None = _option(FILE, "ANSWER", "keep or drop all other rows and columns in doubt.")
    missing: list[str] = _list(FILE, "CODES", "Further codes for a gap: ND,-200.")
    values: str | None = _option(FILE, "NAME", "The measurement, if there are several: Close, iBAQ, genus.")
    sheet: str | None = _option(FILE, "NAME", "The sheet of an Excel workbook.")
    layer: str | None = _option(FILE, "NAME", "The layer of an .h5ad file.")
    decimal: str | None = _option(FILE, "MARK", "The decimal mark: . or ,")
    encoding: str | None = _option(FILE, "NAME", "That of text files, such as shift_jis.")
    date_format: str | None = _option(FILE, "FORMAT", "Such as %d/%m/%Y; asked for if it is in doubt.")

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these options that were given."""
        values = {name: getattr(self, name) for name in names}
        return {name: value for name, value in values.items() if value != getattr(type(self), name).default}

    @property
    def reading(self) -> dict[str, Any]:
        return self.given(*FileOptions.__dataclass_fields__)


@dataclass(frozen=True)
class Job(FileOptions):
    """Screen a file, and write the edges, the hubs, a graph for Gephi and a report."""

    out: Path = _option(None, "FOLDER", "Where the results go.", "--out", "-o", default=...)
    file: Path | None = typer.Argument(
        None,
        metavar="FILE",
        help="A table as text, Excel or Parquet; GCT, a GEO series matrix, .npy, .h5ad or 10x output.",
        show_default=False,
    )
    example: bool = flag(None, "--example", "Screen the bundled 4,000 genes of 271 muscle cells.")
    correlations: int | None = _option(FILE, "N", "FILE holds no data, but the correlations of N samples.")

    samples: Path | None = _option(SAMPLES, "FILE", "A sample sheet. Without one, columns are FILE's own.")
    covariates: list[str] = _list(SAMPLES, "COLUMNS", "Remove their effects first, as in age,sex.")
    categories: list[str] = _list(SAMPLES, "COLUMNS", "Covariates whose numbers are only codes.")
    groups: str | None = _option(SAMPLES, "COLUMN", "Marks replicates, or one subject's visits.")
    by: str | None = _option(SAMPLES, "COLUMN", "Make a network for each of its values, such as cell types.")

    log: bool = flag(TRANSFORMS, "--log", "Take log2(x).")
    log1p: bool = flag(TRANSFORMS, "--log1p", "Take log2(1 + x). Counts need no transform.")
    difference: bool = flag(TRANSFORMS, "--difference", "Then take each sample's change from the one before.")
    keep_order: bool = flag(TRANSFORMS, "--keep-order", "Take the file's order as that of time.")
    normalize: Normalize | None = _option(TRANSFORMS, "HOW", "auto (default), depth, composition or none.")
    remove_factors: str | None = _option(TRANSFORMS, "N", "N principal components, or auto: the broad ones.")

    partial: bool = flag(KINDS, "--partial", "Keep direct links: partial correlations.")
    conditioning: Conditioning | None = _option(
        KINDS, "ON", "auto, all or neighbors for --partial; parents or own for lags."
    )
    responses: list[str] = _list(KINDS, "COLUMNS", "Link the variables to these, not to each other.")
    responses_file: Path | None = _option(KINDS, "FILE", "Take the responses from a second matrix.")
    predictive: bool = flag(KINDS, "--predictive", "Link responses by regression coefficients.")
    condition: str | None = _option(KINDS, "COLUMN", "Find the links that differ between its values.")
    compare: list[str] = _list(KINDS, "A,B", "The values of --condition to compare, in order.")
    window: str | None = _option(KINDS, "SPAN", "Watch for change in windows of N samples or a time: 15min.")
    step: str | None = _option(KINDS, "SPAN", "From window to window; half of one by default.")
    baseline: str | None = _option(KINDS, "SPAN", "The past to test a window against; one window by default.")
    max_lag: str | None = _option(KINDS, "LAG", "Find who leads whom, by up to N rows or a time: 15min.")
    min_lag: str | None = _option(KINDS, "LAG", "The shortest lag; 1 by default, or 0.")
    dependence: bool = flag(KINDS, "--dependence", "Find any smooth dependence, monotone or not.")
    nodes: str | None = _option(KINDS, "COLUMN", "Join the variables that share this annotation.")
    shape: str | None = _option(KINDS, "SHAPE", "Find cliques of N, or edges such as a-b,b-c,c-d.")
    connectomes: bool = flag(KINDS, "--connectomes", "Also write the correlations within each of --groups.")

    signed: bool = flag(MODULES, "--signed", "Only positive edges join a module.")
    min_size: int | None = _option(MODULES, "N", "The least size of a module; 2 by default.")
    resolution: float | None = _option(MODULES, "X", "Above 1 gives more and smaller modules; 1 by default.")
    gene_sets: Path | None = _option(MODULES, "FILE", "Name the modules by these sets: GMT, or two columns.")
    traits: list[str] = _list(MODULES, "COLUMNS", "Correlate each module's eigengene with these.")

    alpha: float | None = _option(TESTS, "RATE", "The error rate; 0.05 by default.")
    control: Control | None = _option(TESTS, "WHAT", "fwer (default): any false edge. fdr: their share.")
    threshold: float | None = _option(TESTS, "R", "Keep every pair with |r| >= R, significant or not.")
    min_degree: int | None = _option(TESTS, "N", "The edges that make a hub; 1 by default.")
    min_correlation: float | None = _option(TESTS, "R", "Test that the true |r| exceeds R.")
    confidence: float | None = _option(TESTS, "LEVEL", "Add intervals to the edges, as with 0.95.")
    adjusted: bool = flag(TESTS, "--adjusted", "Also write the data as the guards left it.")
    audit: bool = flag(TESTS, "--audit", "Refit 20 copies without links, to count false edges.")
    method: Method | None = _option(TESTS, "NAME", "auto (default), pearson, spearman or bicor.")
    null: Null | None = _option(TESTS, "NAME", "auto (default), or gaussian for the theory without guards.")
    ordered: bool | None = _option(
        TESTS, "", "Whether samples are a sequence; tested by default.", "--ordered/--unordered"
    )
    skip: list[str] = _list(TESTS, "STEPS", "Leave out these steps, as the report names them.")

    max_edges: int | None = _option(RUNNING, "N", "Raise the threshold past N edges; 50 million by default.")
    n_jobs: int | None = _option(RUNNING, "N", "Threads; all cores by default.", "--jobs")
    random_state: int | None = _option(RUNNING, "N", "Seeds the tests and layout; 0 by default.", "--seed")
    device: str | None = _option(RUNNING, "NAME", "cpu (default) or cuda.")
    overwrite: bool = flag(RUNNING, "--overwrite", "Replace results even if they were edited.")

    def __post_init__(self) -> None:
        """Refuse options that do not go together."""
        if self.file is None and not self.example:
            raise ValueError("Name a FILE, or try --example.")
        if self.file is not None and self.example:
            raise ValueError("Give a FILE or --example, not both.")
        if len(choices := {SCREENS[name]: spelt(name) for name in self.given(*SCREENS)}) > 1:
            raise ValueError(f"{' and '.join(choices.values())} choose different screens; give one.")
        if self.correlations is not None and (names := list(self.given(*NEED_DATA))):
            raise ValueError(
                f"{spelt(names[0])} needs the data itself, so it does not go with --correlations."
            )
        for name in self.given(*NEEDS):
            if not self.given(*NEEDS[name]):
                raise ValueError(f"{spelt(name)} needs {' or '.join(map(spelt, NEEDS[name]))}.")
        if self.log and self.log1p:
            raise ValueError("Give --log or --log1p, not both.")
        if self.traits and self.nodes:
            raise ValueError("--traits does not go with --nodes, whose nodes have no single column.")
        if self.min_size is not None and self.min_size < 1:
            raise ValueError("--min-size must be at least 1.")
        if self.resolution is not None and not 0 < self.resolution < float("inf"):
            raise ValueError("--resolution must be a positive number.")
        if self.compare and not len(self.compare) == len(set(self.compare)) > 1:
            raise ValueError("--compare takes two or more different values, as in --compare healthy,sick.")
        if self.samples and not self.sample_columns:
            raise ValueError(
                "--samples has no effect until you name its columns with "
                "--covariates, --groups, --condition, --responses, --traits or --by."
            )

    def run(self, command: list[str]) -> None:
        """`command` has the words that were typed, for the record."""
        with waiting("Starting"):
            from corrgraph.cli.run import run

        run(self, command)

    @property
    def screen(self) -> str:
        """The name of the estimator."""
        chosen = (SCREENS[name] for name in self.given(*SCREENS))
        return "PredictiveCorrelationScreen" if self.predictive else next(chosen, "CorrelationScreen")

    @property
    def parameters(self) -> dict[str, Any]:
        """Those of the estimator that the options set."""
        parameters = self.given(*PARAMETERS)
        parameters |= {name: int(n) for name, n in self.given(*NUMBER_OR_WORD).items() if n.isdecimal()}
        if self.normalize == "none":
            parameters["normalize"] = None
        if isinstance(shape := parameters.get("shape"), str):
            parameters["shape"] = [link.strip().partition("-")[::2] for link in shape.split(",")]
        return parameters

    @property
    def clustering(self) -> dict[str, Any]:
        """The arguments of `communities`."""
        return self.given("signed", "min_size", "resolution")

    @property
    def spelling(self) -> dict[str, Any]:
        """The options of the readers that hold for every file."""
        return self.given("missing", "decimal", "encoding", "date_format")

    @property
    def sample_columns(self) -> list[str]:
        """The columns to find in the sample sheet or in the file."""
        responses = [] if self.responses_file else self.responses
        named = [*self.covariates, *self.categories, self.groups, self.condition, *responses]
        named += [*self.traits, self.by]
        return [name for name in dict.fromkeys(named) if name is not None]

    @property
    def sources(self) -> dict[str, Path]:
        """The files that are read, by their role. The example has its own sample sheet."""
        from corrgraph.datasets import example_path

        sheet = example_path("myoblasts_samples.csv") if self.example and self.sample_columns else None
        paths = {"file": self.file or example_path(), "samples": self.samples or sheet}
        paths |= {"responses": self.responses_file, "gene_sets": self.gene_sets}
        return {role: path.expanduser() for role, path in paths.items() if path is not None}
