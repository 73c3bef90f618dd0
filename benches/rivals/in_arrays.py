"""binfuse.array beside NumPy and PyTorch."""

import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from timing import RANDOM, ROWS, X, Y, fastest, print_header, print_row

import binfuse
from binfuse import array


def compare_arrays(
    case: str, name: str, torch_name: str, *given: Any, **torch_options: Any
) -> None:
    tensors = [
        torch.from_numpy(value) if isinstance(value, np.ndarray) else value for value in given
    ]
    if name == "kaiser":
        torch_options["beta"] = tensors.pop()
    ours, numpy, pytorch = (
        lambda: getattr(array, name)(*given),
        lambda: getattr(np, name)(*given),
        lambda: getattr(torch, torch_name)(*tensors, **torch_options),
    )
    found = ours()
    assert np.allclose(found, numpy(), 0, 1e-13) and np.allclose(
        found, pytorch().numpy(), 0, 1e-13
    ), case
    print_row(case, fastest(ours), [fastest(numpy), fastest(pytorch)])


def main() -> None:
    print_header("Arrays", ["NumPy", "PyTorch"])
    for count in [8, 256, 65_536, 1 << 20, 1 << 24]:
        compare_arrays(
            f"`searchsorted`, {count:,} edges",
            "searchsorted",
            "searchsorted",
            np.sort(RANDOM.random(count)),
            X,
        )
    compare_arrays("`where`, random mask", "where", "where", X > 0.5, X, Y)
    options = {"periodic": False, "dtype": torch.float64}
    compare_arrays("Hann", "hanning", "hann_window", ROWS, **options)
    compare_arrays("Blackman", "blackman", "blackman_window", ROWS, **options)
    compare_arrays("Kaiser, beta 8.6", "kaiser", "kaiser_window", ROWS, 8.6, **options)
    small()


def small() -> None:
    def microseconds(function: Callable[..., object], *given: Any) -> str:
        return f"{min(timeit.repeat(lambda: function(*given), number=2000, repeat=7)) * 500:.1f}"

    print("\n| 100 elements | binfuse µs | NumPy µs |\n|---|--:|--:|")
    cases = {
        "searchsorted": (np.sort(Y[:100]), X[:100]),
        "where": (X[:100] > 0.5, X[:100], Y[:100]),
        "hanning": (100,),
    }
    for name, given in cases.items():
        ours, numpy = (microseconds(getattr(library, name), *given) for library in (array, np))
        print(f"| `{name}` | {ours} | {numpy} |")
    for power in (10, 24):
        edges = np.sort(RANDOM.random(1 << power))
        ours, numpy = (
            microseconds(array.searchsorted, binfuse.Edges(edges), 0.5),
            microseconds(np.searchsorted, edges, 0.5),
        )
        print(f"| One value in `Edges` of 2^{power} | {ours} | {numpy} |")
