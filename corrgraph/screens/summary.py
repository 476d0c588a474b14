"""The account of a fit, in plain words and as a dict."""

import html
import textwrap
from typing import Any

import numpy as np


class Summary(dict[str, Any]):
    """A short account of a fit. It prints, renders in a notebook, and reads as a dict of its figures.

    Attributes
    ----------
    title : str
        The screen and the shape of its data.
    lines : list of str
        The account, one statement to an item.

    Examples
    --------
    >>> import numpy as np
    >>> from corrgraph import CorrelationScreen
    >>> summary = CorrelationScreen().fit(np.random.default_rng(0).normal(size=(30, 50))).summary()
    >>> summary["n_samples"], summary["n_edges"]
    (30, 0)
    """

    def __init__(self, title: str, lines: list[str], figures: dict[str, Any]) -> None:
        plain = {name: v.item() if isinstance(v, np.generic) else v for name, v in figures.items()}
        super().__init__(plain, account=list(lines))
        self.title, self.lines = title, lines

    def to_dict(self) -> dict[str, Any]:
        """The figures, and the statements under ``"account"``, as plain values that suit JSON."""
        return dict(self)

    def __repr__(self) -> str:
        wrapper = textwrap.TextWrapper(100, "- ", "  ", break_on_hyphens=False)  # options stay whole
        return "\n".join([self.title, *map(wrapper.fill, self.lines)])

    def _repr_html_(self) -> str:
        items = "".join(f"<li>{html.escape(line)}</li>" for line in self.lines)
        return f"<p><b>{html.escape(self.title)}</b></p><ul>{items}</ul>"
