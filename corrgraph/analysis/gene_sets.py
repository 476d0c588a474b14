"""Which known sets of variables each module is enriched for, and the names that this gives the modules."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from corrgraph._base import Floats, Indices
from corrgraph._data.communities import community_codes
from corrgraph._data.settings import check
from corrgraph._inference.multiplicity import benjamini_hochberg, familywise
from corrgraph.io.names import some

GeneSets = Mapping[Any, Iterable[Any]]

LOG_NEGLIGIBLE = -40  # a share of a sum that is below the rounding of floats
_ENSEMBL_VERSION = re.compile(r"(?<=^ENS)([A-Z]+\d{11})\.\d+$")


def _loosely(name: str) -> str:
    return _ENSEMBL_VERSION.sub(r"\1", name.upper())


def memberships(names: pd.Index, sets: GeneSets) -> pd.DataFrame:
    """A row for each `set`, by its position, and each `variable` in it, as text.

    A member that is not spelled as a variable is may differ from one in case or in an Ensembl version.
    """
    if not isinstance(sets, Mapping) or any(isinstance(members, str) for members in sets.values()):
        raise TypeError("sets must be a dict of lists of variables, as read_gene_sets returns it.")
    own = dict.fromkeys(map(str, names))
    loose = {_loosely(name): name for name in sorted(own)}
    listed = [(k, str(member)) for k, members in enumerate(sets.values()) for member in members]
    table = pd.DataFrame(listed, columns=["set", "variable"])
    members = table["variable"].unique()
    table["variable"] = table["variable"].map({m: m if m in own else loose.get(_loosely(m)) for m in members})
    if table["variable"].isna().all():
        turned = " The sets' names do: swap the file's columns." * any(str(name) in own for name in sets)
        raise ValueError(
            f"No member of a set ({some(members) or 'there is none'}) names a variable ({some(names)})."
            f"{turned} Both must have the same kind of name, such as gene symbols."
        )
    return table.dropna().drop_duplicates()


def _log_choose(n: Indices | int, k: Indices) -> Floats:
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)


def _log_tails(overlap: Indices, total: int, first: Indices, second: Indices) -> Floats:
    """The log chance that two random subsets of these sizes share as many. SciPy's takes seconds for GO."""
    ways = _log_choose(first, overlap) + _log_choose(total - first, second - overlap)
    term = ways - _log_choose(total, second)
    tails, shared, rows = term.copy(), overlap.astype(float), np.arange(len(term))
    most = np.minimum(first, second)
    # Each term follows from the one before. A row is done when they run out, or no longer change its sum.
    while len(rows := rows[(shared[rows] < most[rows]) & (term[rows] > tails[rows] + LOG_NEGLIGIBLE)]):
        k, a, b = shared[rows], first[rows], second[rows]
        term[rows] += np.log((a - k) * (b - k) / ((k + 1) * (total - a - b + k + 1)))
        tails[rows], shared[rows] = np.logaddexp(tails[rows], term[rows]), k + 1
    return np.minimum(tails, 0)


def enrichment(labels: Any, sets: GeneSets, *, control: str = "fwer") -> pd.DataFrame:
    """Test whether each module has more members of each set than chance would give it.

    The background is the variables that were screened and are in some set, whether in a module or not.

    Parameters
    ----------
    labels : Series or dict
        The module of every screened variable by name, with -1 or a missing value for none.
    sets : dict of lists
        As from `read_gene_sets`. The case of a name and the version of an Ensembl id need not agree.
    control : {"fwer", "fdr"}
        What `pvalue_adjusted` holds over all pairs of a module and a set.

    Returns
    -------
    DataFrame
        A row for each module and set that share a member, the most significant first: `community`, `set`,
        `overlap`, `community_size` and `set_size` within the background, the hypergeometric `pvalue`,
        `pvalue_adjusted`, and the shared `members`.

    See Also
    --------
    named_communities : Names each module after its best set.
    corrgraph.read_gene_sets : Reads the sets from a file.

    References
    ----------
    - Benjamini and Hochberg, 1995

    Examples
    --------
    >>> labels = dict.fromkeys("abcd", 0) | dict.fromkeys("efghijkl", -1)
    >>> table = enrichment(labels, {"first": ["a", "b", "c"], "rest": list("defghijkl")})
    >>> table.loc[0, ["set", "overlap", "members"]].tolist()
    ['first', np.int64(3), ['a', 'b', 'c']]
    """
    check(control=control)
    labels = pd.Series(labels)
    listed, (codes, found) = memberships(labels.index, sets), community_codes(labels)
    # Where several probes have one gene's name, it counts once in each module.
    variables = pd.DataFrame({"variable": labels.index.map(str), "name": labels.index, "code": codes})
    variables = variables.drop_duplicates(["variable", "code"])
    variables = variables[variables["variable"].isin(listed["variable"])]
    assigned = variables[variables["code"] >= 0]
    shared = assigned.merge(listed, on="variable").sort_values(["code", "set"], kind="stable")
    first = np.flatnonzero(~shared.duplicated(["code", "set"]))
    code, place = (shared[column].to_numpy(int)[first] for column in ("code", "set"))
    overlap, names = np.diff(np.r_[first, len(shared)]), shared["name"].tolist()
    sizes, set_sizes = np.bincount(assigned["code"])[code], np.bincount(listed["set"])[place]

    logs = _log_tails(overlap, variables["variable"].nunique(), set_sizes, sizes)
    n_tests = max(assigned["code"].nunique() * listed["set"].nunique(), 1)
    adjusted = (familywise if control == "fwer" else benjamini_hochberg)(logs, n_tests)
    columns = {
        "community": found[code],
        "set": pd.Index(list(sets), tupleize_cols=False)[place],
        "overlap": overlap,
        "community_size": sizes,
        "set_size": set_sizes,
        "pvalue": np.exp(logs),
        "pvalue_adjusted": np.exp(adjusted),
        "members": [names[start : start + count] for start, count in zip(first, overlap, strict=True)],
    }
    return pd.DataFrame(columns).iloc[np.argsort(logs, kind="stable")].reset_index(drop=True)


def named_by(labels: pd.Series, significant: pd.DataFrame) -> pd.Series:
    """See `named_communities`. `significant` has the rows of `enrichment` that may give a name."""
    best = significant.drop_duplicates("community").set_index("community")["set"].to_dict()
    codes, found = community_codes(labels)
    names = [f"{label}: {best[label]}" if label in best else str(label) for label in found]
    return pd.Series(pd.Categorical.from_codes(codes, names), labels.index, name="community")


def named_communities(labels: Any, sets: GeneSets, *, alpha: float = 0.05) -> pd.Series:
    """Name each module after the set that it is most significantly enriched for.

    Pass the result wherever labels are taken, and tables, legends, Gephi and the report show the names.

    Parameters
    ----------
    labels, sets
        As in `enrichment`.
    alpha : float, default 0.05
        The chance that any module is named by accident. A module with no such set keeps its label.

    Returns
    -------
    Series
        Categories such as ``"3: ribosome"`` in the modules' order, and a missing value for no module.

    See Also
    --------
    enrichment : The table of all modules and sets.

    Examples
    --------
    >>> labels = dict.fromkeys("abcd", 0) | dict.fromkeys("efghijkl", -1)
    >>> named_communities(labels, {"first": list("abcd"), "rest": list("efghijkl")})["a"]
    '0: first'
    """
    check(alpha=alpha)
    table = enrichment(labels, sets)
    return named_by(pd.Series(labels), table[table["pvalue_adjusted"] <= alpha])
