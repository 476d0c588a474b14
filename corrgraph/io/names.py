"""What the names in a table say about it: which are labels or dates, and which way round it is."""

import re
import warnings
from collections.abc import Sequence

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from corrgraph.io.reading import some

# Headings are matched in lower case, without spaces and punctuation.
_PUNCTUATION = re.compile(r"[\W_]")
_ID_ENDING = re.compile(r"[\W_](?i:id)$|[a-z]I[Dd]$")
_ENDING = r"s?(id|name|symbol|no|number|barcode|accession)?s?"
_TIME = r"date|time|datetime|timestamp|timepoint|year|quarter|month|week|day|datum|fecha"
_SAMPLE = r"sample|subject|patient|participant|individual|donor|mouse|mice|animal|cell|cellline|barcode"
_VARIABLE = (
    r"idref|gene|geneid|probe|probeset|feature|variable|transcript|protein|peptide|metabolite|compound|"
    r"otu|asv|taxon|orf|mz|mirna|(hugo|hgnc)symbol|(ensembl|entrez)(gene|transcript)?"
)
AXIS_HEADING = re.compile(rf"{_TIME}|mz")  # labels that may be fractions
SAMPLE_HEADING = re.compile(rf"({_SAMPLE}|{_TIME}){_ENDING}")
VARIABLE_HEADING = re.compile(rf"({_VARIABLE}){_ENDING}")
LABEL_HEADING = re.compile(rf"({_SAMPLE}|{_TIME}|{_VARIABLE}){_ENDING}|(row)?(id|names?)|idx|index|unnamed0")
DESIGN_HEADING = re.compile(rf"(batch|group|class|label|replicate|condition){_ENDING}")
# Numeric columns that describe a gene or a peak, and would pass for samples.
FEATURE_HEADING = re.compile(
    r"chr|chrom|chromosome(name)?|start|end|stop|strand|(gene|effective)?length|width|position|description|"
    r"(row)?(mz|rt|retentiontime)|basemean|logfc|log2foldchange|pvalue|padj|fdr"
)
# Not "SUM", which is a ticker. HTSeq's summary rows start with two underscores.
SUMMARY_LABEL = re.compile(r"(?i:(grand )?totals?|mean|average):?|[Ss]um:?|__[a-z_Q]+")

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"((19|20)\d\d([-/.])\d\d?\3\d\d?|\d\d?([-/.])\d\d?\4(19|20)?\d\d|(19|20)\d\d-(0\d|1[012])|"
    rf"\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?, \d{{4}})([ T]\d\d?:\d\d.*)?"
)
_SAMPLE_ID = re.compile(
    r"(GSM|[SED]RR|SAMN)\d+.*|(TCGA|GTEX)[-.].+|[ACGT]{14,16}([-.]\d+)?|(?i:sample|patient|subject)[-_ .]?\d+"
)
_VARIABLE_ID = re.compile(
    r"ENS[A-Z]*[GTP]\d{6}.*|.+_at|ILMN_\d+|A_\d\d_P\d+|cg\d{8}|[NX][MR]_\d+.*|"
    r"(?i:gene|probe|otu|asv)[-_ .]?\d+"
)


def heads(pattern: re.Pattern[str], name: str) -> bool:
    """Whether `name` is one of the headings of `pattern`."""
    return bool(pattern.fullmatch(_PUNCTUATION.sub("", name.lower())))


def heads_labels(name: str) -> bool:
    return heads(LABEL_HEADING, name) or bool(_ID_ENDING.search(name))


def _mostly(pattern: re.Pattern[str], names: Sequence[str]) -> bool:
    sample = names[:: len(names) // 200 + 1]
    return 2 * sum(bool(pattern.fullmatch(name)) for name in sample) > len(sample)


def sample_index(names: list[str], notes: list[str]) -> pd.Index:
    """The names as dates if they can be read as such in one way only, and otherwise as typed."""
    if not all(map(_DATE.fullmatch, names)):
        return pd.Index(names)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # pandas remarks on dates that contradict dayfirst
        guesses = {guess_datetime_format(names[0], dayfirst=first) for first in (False, True)}
    formats = {"ISO8601"} if names[0][:4].isdigit() else guesses - {None}
    parsed = [pd.to_datetime(names, format=form, errors="coerce", utc=True) for form in formats]
    readings = [dates.tz_localize(None) for dates in parsed if not dates.hasnans]
    if len(readings) != 1:
        notes.append(f"Dates such as {names[0]!r} stay text: the order of day, month and year is unclear.")
        return pd.Index(names)
    if not readings[0].is_monotonic_increasing:
        notes.append("The dates do not run from earliest to latest. The samples keep the file's order.")
    return readings[0]


def find_orientation(
    corner: str, rows: list[str] | None, columns: list[str], label_column: str | None
) -> tuple[str, str]:
    """Where the variables are, "rows" or "columns", and why. `rows` is None without row labels."""
    clues = {}
    for names, side, other in ((rows or [], "rows", "columns"), (columns, "columns", "rows")):
        if _mostly(_VARIABLE_ID, names):
            clues[side] = f"the {side} have names such as {names[0]!r}"
        if _mostly(_SAMPLE_ID, names) or _mostly(_DATE, names):
            clues[other] = f"the {side} have names such as {names[0]!r}"
    # Some archives put a bare "sample" over their genes, as the heading of the header row.
    doubtful = corner.lower() == "sample" and (clues or len(rows or []) > max(5000, len(columns)))
    if heads(VARIABLE_HEADING, corner):
        clues["rows"] = f"the row labels are headed {corner!r}"
    elif heads(SAMPLE_HEADING, corner) and not doubtful:
        clues["columns"] = f"the row labels are headed {corner!r}"
    if label_column:
        clues["rows"] = f"their labels are in column {label_column!r}"
    if len(clues) == 1:
        return clues.popitem()
    if rows is None:
        return "columns", "the rows have no labels"
    if not clues and len(columns) >= 2 * len(rows):
        return "columns", "the table is at least twice as wide as tall"
    raise ValueError(
        f"its variables could be in rows, giving {len(rows):,} variables ({some(rows)}) of {len(columns):,} "
        f"samples, or in columns, giving {len(columns):,} variables ({some(columns)}) of {len(rows):,} "
        'samples.\nSay which with variables="rows" or variables="columns" (--variables on the command line).'
    )
