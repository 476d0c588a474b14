"""The library's messages, put in terms of the command's options."""

import re

_PARAMETERS = "alpha|threshold|min_degree|control|method|null|conditioning|max_edges|window|step|device"
_REWORDINGS = [
    (r'variables="rows" or variables="columns" \(.*?\)', "--variables rows or --variables columns"),
    (r'decimal="\." or decimal="," \(.*?\)', "--decimal . or --decimal ,"),
    (r"\w+= \((--[\w-]+) on the command line\)", r"\1"),
    (r"\bordered=False", "--unordered"),
    (r"\bordered=True", "--ordered"),
    (r"\b(groups|covariates)=", r"--\1"),
    (rf"(?<![\w'-])({_PARAMETERS})=('?)([\w.,:-]+)\2", r"--\1 \3"),
    (rf"^({_PARAMETERS}|groups|power|correlation)(?= (must|puts) )", r"--\1"),
    (r"(?<![\w'-])(min_degree|max_edges)\b", r"--\1"),
    (r"--(min|max)_", r"--\1-"),
    (r"^n_(samples|variables)(?= must )", r"--\1"),
    (r"^n_jobs\b", "--jobs"),
    (r"^random_state must be .*;", "--seed must be a whole number, at least 0;"),
    (r"must be ('auto'|None) or ", "must be "),
    (r"^X has (\d+) sample\(s\) \(rows\)", r"There are \1 samples"),
    (r"\ba gap in X\b", "a gap"),
    (r"\bwith a value of Y\b", "with a response"),
    (r"^Column (.*) holds infinity", r"Variable \1 holds infinity"),
]


def in_options(text: str) -> str:
    """Name options where `text` names Python parameters: ``min_degree=2`` becomes ``--min-degree 2``."""
    for pattern, replacement in _REWORDINGS:
        text = re.sub(pattern, replacement, text)
    return text


def cause(error: Exception) -> str:
    """What went wrong, in a line or two."""
    if hasattr(error, "format_message"):  # from the parser of the options
        return f"{error.format_message()} See --help."
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else str(error.strerror or error)
    if isinstance(error, MemoryError):
        return str(error) or "The machine ran out of memory."
    if isinstance(error, ValueError | ImportError):
        return in_options(str(error))
    return f"unexpected {error!r}. Set CORRGRAPH_TRACEBACK=1 to see where it arose."
