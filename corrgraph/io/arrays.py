"""Files that hold an array as it is: AnnData's and NumPy's."""

from pathlib import Path

import numpy as np
import pandas as pd

from corrgraph.io.names import some
from corrgraph.io.options import option
from corrgraph.io.result import Contents
from corrgraph.io.sizes import require_room, require_room_for_hdf5


def h5ad_contents(path: Path, layer: str | None, notes: list[str]) -> Contents:
    try:
        import anndata
    except ImportError:
        raise ValueError('reading .h5ad files needs anndata: pip install "corrgraph[all]".') from None

    require_room_for_hdf5(path)
    data = anndata.read_h5ad(path)
    layers = [name for name in data.layers if name is not None]
    values = data.X if layer is None else data.layers.get(layer)
    if values is None:
        known = f"Its layers are {some(layers, 12)}" if layers else "It has no layers"
        raise ValueError(f"there is no {'X' if layer is None else f'layer {layer!r}'} in it. {known}.")
    if layer is not None:
        notes.append(f"Took layer {layer!r}.")
    elif layers:
        notes.append(f"Took X and left the layers {some(layers)}; choose with {option('layer')}.")
    return Contents(values, data.obs, data.var, "columns")


def npy_contents(path: Path, variables: str) -> Contents:
    require_room(path, 1.25 * path.stat().st_size)
    values = np.load(path, allow_pickle=False)
    if values.ndim != 2 or values.dtype.kind not in "fiub":
        raise ValueError(
            f"it holds a {values.ndim}-dimensional array of {values.dtype}, not a table of numbers."
        )
    values = values.T if variables == "rows" else values
    samples, names = (pd.DataFrame(index=range(size)) for size in values.shape)
    if variables == "auto":
        return Contents(values, samples, names, "columns", "the rows have no labels")
    return Contents(values, samples, names, variables, "you said so")
