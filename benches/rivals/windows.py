"""Every window."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
import torch
from data import ROWS
from hosts import in_polars
from scipy.signal import windows
from timing import Case

import binfuse
import binfuse.polars as bf
from binfuse import array

#: Each with SciPy's one parameter, if it has one.
KINDS: dict[str, tuple[float, ...]] = dict.fromkeys(
    [
        "hann",
        "hamming",
        "blackman",
        "blackmanharris",
        "nuttall",
        "flattop",
        "bartlett",
        "triang",
        "boxcar",
        "cosine",
        "bohman",
        "parzen",
        "barthann",
        "lanczos",
    ],
    (),
) | {"general_hamming": (0.6,), "tukey": (0.5,), "gaussian": (ROWS / 7,), "kaiser": (8.6,)}


def window(kind: str, *given: float) -> Case:
    param = given[0] if given else None
    query = f"SELECT weight FROM window_series('{kind}', {', '.join(map(str, (ROWS, *given)))})"
    rivals = {"SciPy": partial(getattr(windows, kind), ROWS, *given)}
    if numpy := getattr(np, "hanning" if kind == "hann" else kind, None):
        rivals["NumPy"] = partial(numpy, ROWS, *given)
    if pytorch := getattr(torch, f"{kind}_window", None):
        rivals["PyTorch"] = partial(pytorch, ROWS, False, *given, dtype=torch.float64)
    ours = {"SQL": partial(binfuse.sql, query)}
    ours |= in_polars(pl.DataFrame(), lambda: bf.window(kind, n=ROWS, param=param))
    ours["Arrays"] = partial(array.window, kind, ROWS, param=param)
    return Case(f"`{kind}`", ours, rivals, 8 * ROWS, tolerance=1e-12)


def cases() -> Iterator[Case]:
    for kind, given in KINDS.items():
        yield window(kind, *given)
