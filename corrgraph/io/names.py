"""Names as messages list them, and as tables need them."""

import unicodedata
from typing import Any


def _shortened(name: object) -> str:
    """Sentences keep their start. Paths and lineages keep their end too, where they differ."""
    text = " ".join(str(name).split()).removesuffix(" 00:00:00")
    if len(text) <= 40:
        return text
    return f"{text[:37]}..." if " " in text else f"{text[:15]}...{text[-22:]}"


def some(names: Any, limit: int = 3) -> str:
    """The first few names, for a message."""
    shown = [_shortened(name) for name in names[:limit]]
    return ", ".join(shown) + (", ..." if len(names) > limit else "")


def both_ends(names: Any, limit: int = 3) -> str:
    """The first few names and the last, where totals and other extras usually are."""
    if len(names) <= 2 * limit:
        return some(names, 2 * limit)
    return f"{some(names, limit)}, {some(names[-limit:], limit)}"


def as_seen(name: str) -> str:
    """The name without what the eye cannot tell apart: kinds of space, widths of letter, forms of accent."""
    return " ".join(unicodedata.normalize("NFKC", name).split())


def as_meant(name: str) -> str:
    """The name without what people type carelessly too: the case of its letters, a closing full stop."""
    return as_seen(name).casefold().rstrip(".")
