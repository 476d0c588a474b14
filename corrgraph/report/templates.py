"""The templates, styles and scripts in `assets`."""

from functools import cache
from typing import Any

import jinja2


@cache
def _environment() -> jinja2.Environment:
    loader = jinja2.PackageLoader("corrgraph.report", "assets")
    return jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )


def render(name: str, **values: Any) -> str:
    return _environment().get_template(name).render(values)


def source(name: str) -> str:
    """A file as it is, for styles and scripts, whose braces are their own."""
    environment = _environment()
    assert environment.loader is not None
    return environment.loader.get_source(environment, name)[0]
