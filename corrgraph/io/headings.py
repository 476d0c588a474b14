"""The words by which tables name their labels, annotations and totals.

A heading is matched whole, in lower case, without spaces, punctuation and a unit in brackets.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corrgraph._data.dates import TIME, looks_like_date
from corrgraph.io.grid import matches

Names = Sequence[str] | np.ndarray

_ID = "(id|name|symbol|no|nr|num|number|barcode|accession)"
_ENDING = f"s?{_ID}?s?"
_SUBJECT = "sample|subject|patient|participant|individual|donor|mouse|mice|animal|cellline|barcode"
_SPECTRUM = "mz|ppm|bucket|wavelength|wavenumber|ramanshift|chemicalshift"
_PROBE = (
    "idref|gene|geneid|probe|probeset|feature|variable|transcript|pathway|genefamily|otu|asv|taxon|orf|mirna|"
    f"(hugo|hgnc)symbol|(ensembl|entrez)(gene|transcript)?|{_SPECTRUM}"
)
_SUBSTANCE = "protein|peptide|metabolite|compound|lipid|analyte"

DATE = r".*date|date.*|timestamp|datum|fecha"
RUN = "(r|raw|data|spectrum)?(file|run)(name|id)?"  # what instruments call a sample
REPLICATE = f"{RUN}|r?(bio)?replicate(name|id)?"
TIME_AXIS = f"{DATE}|{TIME}|depth"
YEAR, MONTH = "year|yr|yy(yy)?", "month|mon|mo"
AXIS = f"{TIME}|{_SPECTRUM}|freq"  # labels that may be fractions
SAMPLE = f"({_SUBJECT}|cell|{TIME}){_ENDING}"
SAMPLE_NAME = "sample(id|name)"
VARIABLE = f"({_PROBE}|{_SUBSTANCE}){_ENDING}"
LABEL = f"{SAMPLE}|{VARIABLE}|(row)?(id|names?)|idx|index|unnamed0"
# Words for labels that are also words for amounts: grams of protein, a count of cells, days in hospital.
AMOUNT = f"({_SUBSTANCE}|cell)s?|({_SUBJECT}|{_PROBE}|{TIME})s"
# What a long table calls its column of the variables' names.
VARIABLE_KEY = (
    f"{VARIABLE}|(ticker|symbol|stock|asset|permno|series|indicator|parameter|sensor|channel|roi|assay|"
    f"target){_ENDING}"
)
# What sorts samples into classes, and so shows where the samples are.
_GROUP = "batch|group|class|label|replicate|condition|phenotype"
CLASS = f"({_GROUP}|treatment|diagnosis|genotype|tissue){_ENDING}"
DESIGN = (
    f"({_GROUP}|cluster){_ENDING}|(visit|order|site|plot|quadrat|transect|block){_ID}?|injection|"
    "(injection|inj|run|acquisition|analytical|sample)(order|sequence|number)|num(otus|asvs)"
)
# What describes a subject. Beside measurements of one sort it is none of them.
OF_SUBJECT = (
    "age((at|in).+|[ymd]|years?|yrs?|months?|weeks?|days?)?|sex|gender|bmi|(body)?weight(kg|g)?|height(cm|m)?|"
    "dose|metadata.+"
)
_WORD = r"(.*[^\pL])?(?i:{})([^\pL].*|\p{{Lu}}(\p{{Ll}}.*)?)?"  # a word within a name
# The last word of a code, such as that by which an instrument says how a reading went.
_CODE = "Code|Type|Class|Group|Label|Sex|Gender|Rep|Trial|Flags?|Q[CF]"
CODE_WORD = rf"(.{{0,25}}[^\pL])?(?i:{_CODE})|.*\p{{Ll}}(?:{_CODE})"
CODE_WITHIN = _WORD.format(f"{_CODE}|Cod")  # short for a code, but also a fish and an oxygen demand
# These end the names of counts too: seed number, plants per plot.
NUMBER_WORD = (
    r"(?i:.*([^c]id|code|num|number|.number_.+|nr|site|plot|quadrat|transect|block|year|month|day)|"
    r"(.*\PL)?no\.?)|n"
)
ERROR_WORD = r"(?i).+[\W_](sem|stderr|uncertainty)\W?"
TIME_WORD = f"(?i).*({TIME}|unix|epoch|elapsed|depth|position).*"
PRIVATE = r"\w*[a-z]{2}__|[Cc]onfidence"  # programs mark their own columns so, as Stan does its sampler's
PLACE = ".*(latitude|longitude|easting|northing).*|(site)?(elev(m|ft)?|(elevation|altitude).*)"
MZ = "(row|average)?mz(min|max|med)?"
STATISTIC = (
    ".*(basemean|aveexpr|logfc|log2fc|foldchange|lfcse|pval|qval|padj|fdr).*|.*conf(lo|hi)|logcpm|t?stat"
)
# Numeric columns that describe a gene or a peak, and would pass for samples.
OF_VARIABLE = (
    "(gene|tx|cds|chrom|transcript|exon|peak)?(start|end|stop)(position|pos)?(bp)?|chr|chrom|"
    "chromosome(name)?|strand|pos|position|(gene|transcript|effective|exon)?length|"
    f"{STATISTIC}|{MZ}|rt|retentiontime|width|coverage|gc(content)?|mass|mw|charge|score|rank"
)

# These are matched as typed. Not "SUM", which is a ticker.
DETECTION_LIMIT = r"(?i)[lu]?lo[dq]( .*)?|limit.of.(detection|quanti).*|detection.limit.*"
TOTAL = r"((?i:(grand )?totals?|mean|average)|[Ss]um):?"
CENTRE_WORD = _WORD.format("mean|average|avg|median|stdev")
TOTAL_WORD = _WORD.format("(sub)?totals?|sum")
SUMMARY_WORD = "n|count|(25|50|75)%|(?i:.*(tot|sum|mean).*)|" + _WORD.format(
    "average|avg|ave|median|min|minimum|max|maximum|sd|std|stdev|stddev|deviation|"
    "se|sem|var|variance|cv|rsd|quartile"
)
SAMPLE_ID = re.compile(
    r"(GSM|[SED]R[RSX]|SAMN)\d+.*|(TCGA|GTEX)[-.].+|[ACGT]{14,16}([-.]\d+)?|"
    r"(?i:sample|patient|subject|mouse|donor)[-_ .]?\d+|(?i:(.*[\W_])?(blank|qc)([\W_]\w|[\W_].*\d.*|\d.*)?)|"
    r".+\.(?i:bam|cel|mzml|mzxml|raw|wiff|fastq|fq)\b.*"
)
VARIABLE_ID = re.compile(
    r"ENS[A-Z]*[GTP]\d{6}.*|.+_at|ILMN_\d+|A_\d\d_P\d+|cg\d{8}|rs\d+(_\w+)?|[NX][MR]_\d+.*|"
    r"(?i:gene|probe|otu|asv)[-_ .]?\d+|[kd]__.+"
)
# What is measured of each sample, within a name in lower case with spaces between its words.
MEASURE = re.compile(
    r"(?<![a-z])((raw|normali[sz]ed|scaled|expected|read|reporter|peak|ms/ms|unique|total|razor|spectral|"
    r"(un)?methylated) )*(counts?|signal|(num)?reads|[fr]pkm|tpm|cpm|ibaq|(max)?lfq|intensity( corrected)?|"
    r"abundances?|area|height|quantity)( \(\w+\))?(?![a-z])"
)
INTENSITY = r"(?i).*(intensity|lfq|ibaq).*"
_UNIT_OR_MARK = r"\b ?[(\[][^(\[]*[)\]]$|\b ?/ ?(s|ms|min|h|hz|nm)$|_(s|ms|sec|min|h|hz|nm)$|[^\pL\pN]"
_ID_ENDING = r".*([\W_](?i:(tax)?id)|[a-z]I[Dd])"


def spaced(name: str) -> str:
    return re.sub(r"[ _.:,|-]+", " ", name).lower().strip()


def measure_words(name: str) -> str:
    """The words in a name that say what was measured, such as "raw counts"."""
    return " ".join(found[0] for found in MEASURE.finditer(spaced(name)))


def named(pattern: str, names: Names) -> np.ndarray:
    """Which names, as typed, are those of `pattern`."""
    return matches(pa.array(names, pa.string()), f"^(?:{pattern})$")


def headed(pattern: str, names: Names) -> np.ndarray:
    """Which names are headings of `pattern`."""
    bare = pc.replace_substring_regex(pc.utf8_lower(pa.array(names, pa.string())), _UNIT_OR_MARK, "")
    return named(pattern, bare)


def heads(pattern: str, name: str) -> bool:
    return bool(headed(pattern, [name])[0])


def head_labels(names: Names) -> np.ndarray:
    return headed(LABEL, names) | named(_ID_ENDING, names)


def head_codes(names: Names) -> np.ndarray:
    """Which names make ids or groups of whole numbers."""
    return (head_labels(names) & ~headed(AMOUNT, names)) | headed(DESIGN, names)


def head_places(names: Names) -> np.ndarray:
    """Which names say where a sample is from. Short ones must pair: LAT is a gene, and x, y, z a motion."""
    marks = "(utm[0-9]*[ns]?|pos|position|coo|coord|coordinate|centroid|centre|center|location|dd|deg)*"
    east, north, up = (headed(f"{marks}({word}){marks}", names) for word in ("x|col", "y|row", "z"))
    east, north = east | headed(".{0,9}(lon|lng).{0,6}", names), north | headed(".*lat.*", names)
    is_first = ((east[:-1] & north[1:]) | (north[:-1] & east[1:])) & ~up.any()
    return np.r_[is_first, False] | np.r_[False, is_first] | headed(PLACE, names)


def mostly(fits: Callable[[str], object], names: Names) -> bool:
    some_names = names[:: len(names) // 200 + 1]
    return 2 * sum(bool(fits(name)) for name in some_names) > len(some_names)


def name_samples(names: Names) -> np.ndarray:
    return np.array([bool(SAMPLE_ID.fullmatch(name) or looks_like_date(name)) for name in names], bool)


def stems(names: Names) -> list[str]:
    """The names with 0 for each number. Those of a series then agree."""
    return [re.sub(r"\d+", "0", name) for name in names]


def named_alike(names: Names) -> np.ndarray:
    """Which names differ from another only in their digits."""
    counts = Counter(own := stems(names))
    return np.array([counts[stem] > 1 and "0" in stem for stem in own], bool)


def are_single(names: np.ndarray) -> np.ndarray:
    """Which are not named as one of a series. A series speaks for its members."""
    return ~(named_alike(names) | name_samples(names))
