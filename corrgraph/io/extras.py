"""The libraries that only rarer formats need."""

from importlib import import_module
from pathlib import Path
from types import ModuleType


def library(name: str, path: Path, extra: str = "formats") -> ModuleType:
    try:
        return import_module(name)
    except ImportError:
        raise ValueError(
            f'reading {path.suffix} files needs {name}: pip install "corrgraph[{extra}]".'
        ) from None
