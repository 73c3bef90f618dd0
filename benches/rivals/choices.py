"""`where`."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
import pyarrow.compute as pc
import torch
from data import RANDOM, ROWS, as_type, draw
from hosts import in_polars, in_sql, polars_rivals, sql_rivals
from timing import Case

import binfuse.polars as bf
from binfuse import array


def choice(name: str, frame: pl.DataFrame) -> Case:
    ours = in_sql(frame, "where(mask, a, b)") | in_polars(frame, lambda: bf.where("mask", "a", "b"))
    rivals = polars_rivals(frame, lambda: pl.when("mask").then("a").otherwise("b"))
    rivals |= sql_rivals(frame, "CASE WHEN mask THEN a ELSE b END")
    rivals["PyArrow"] = partial(pc.if_else, *(column.to_arrow() for column in frame))
    width = 16
    if frame["a"].dtype.is_numeric():
        arrays, width = [column.to_numpy(writable=True) for column in frame], 8
        ours["Arrays"] = partial(array.where, *arrays)
        rivals["NumPy"] = partial(np.where, *arrays)
        rivals["PyTorch"] = partial(torch.where, *map(torch.from_numpy, arrays))
    return Case(name, ours, rivals, 3 * width * len(frame))


def cases() -> Iterator[Case]:
    masks = {
        "1% true": draw("uniform", ROWS) < 0.01,
        "50% true": draw("uniform", ROWS) < 0.5,
        "long runs": (RANDOM.random(ROWS // 5000) < 0.5).repeat(5000),
    }
    for kind in ["f64", "short string"]:
        a, b = (as_type(draw("uniform", ROWS), kind) for _ in range(2))
        for shape, mask in masks.items():
            yield choice(f"{kind}, {shape}", pl.DataFrame({"mask": mask, "a": a, "b": b}))
