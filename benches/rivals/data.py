"""Seeded columns of many shapes."""

import os
from typing import Any

import numpy as np
import polars as pl

ROWS = 10_000_000
RANDOM = np.random.default_rng(int(os.environ.get("BINFUSE_BENCH_SEED", "1")))

Floats = np.ndarray[Any, np.dtype[np.float64]]


def draw(shape: str, count: int) -> Floats:
    uniform = RANDOM.random(count)
    if shape == "heavy-tailed":
        return np.tan((uniform - 0.5) * np.pi)
    if shape == "clustered":
        return RANDOM.integers(0, 20, count) ** 3 + uniform * 1e-3
    if shape == "mostly tied":
        return np.where(RANDOM.random(count) < 0.9, np.floor(uniform * 10) / 10, uniform)
    return uniform


def as_type(uniform: Floats, kind: str) -> pl.Series:
    """Values of another type, made from floats."""
    if kind in ("f32", "f64"):
        return pl.Series("x", uniform, pl.Float32 if kind == "f32" else pl.Float64)
    integers = pl.Series("x", uniform * 1e15).cast(pl.Int64)
    match kind:
        case "i64":
            return integers
        case "timestamp":
            return (integers + 10**15).cast(pl.Datetime("us"))
        case "decimal":
            return (integers // 10**6).cast(pl.Decimal(18, 2))
        case "128-bit":
            return integers.cast(pl.Int128) * pl.Series([2**75 + 1], dtype=pl.Int128)
        case "short string":
            return (integers // 10**7).cast(pl.String)
        case "URL":
            site = "https://www.example.com/catalogue/" + (integers % 7).cast(pl.String)
            return site + "/products/by-number/" + (integers // 10**5).cast(pl.String)
        case "dictionary":
            return (integers // 10**11).cast(pl.String).cast(pl.Categorical)
    raise ValueError(kind)


def short(count: int) -> str:
    is_large_power = count >= 1 << 20 and count.bit_count() == 1
    return f"2^{count.bit_length() - 1}" if is_large_power else f"{count:,}"
