"""Times binfuse on a CUDA card beside PyTorch, CuPy and JAX, and checks every answer.

    python benches/gpu_search.py [auto] [dlpack] [windows] [host] [resident] [fused]

Prints Markdown tables, in milliseconds. Needs an NVIDIA card and those three libraries. The fused
table runs the example `resident_fused`, which it builds with Cargo unless `--example` names it.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import cupy  # type: ignore[import-not-found, import-untyped, unused-ignore]
import jax  # type: ignore[import-not-found, unused-ignore]
import numpy as np
import pyarrow as pa  # type: ignore[import-untyped, unused-ignore]
import torch  # type: ignore[import-not-found, unused-ignore]

import binfuse
from binfuse import array

EDGE_COUNTS = [16, 256, 4096, 2**16, 2**20, 2**24]
TYPES = {"f32": torch.float32, "f64": torch.float64}
CLUSTERS = 32
CARGO = "cargo run -q --release -p binfuse-gpu --features cuda --example resident_fused --"

Call = Callable[[], object]


def uniform(count: int) -> torch.Tensor:
    """Evenly spread over [0, 1)."""
    return torch.rand(count, dtype=torch.float64, device="cuda")


def heavy_tailed(count: int) -> torch.Tensor:
    """Cauchy: both signs, and outliers many orders of magnitude away."""
    return torch.tan((uniform(count) - 0.5) * torch.pi)


def clustered(count: int) -> torch.Tensor:
    """Narrow normal peaks, each a thousandth as wide as the gap to the next."""
    peaks = torch.randint(CLUSTERS, (count,), device="cuda")
    return peaks + 1e-3 * torch.randn(count, dtype=torch.float64, device="cuda")


DISTRIBUTIONS = {"uniform": uniform, "heavy-tailed": heavy_tailed, "clustered": clustered}


def cases(rows: int, counts: list[int]) -> Iterator[tuple[list[str], torch.Tensor, torch.Tensor]]:
    """A label, edges and values. Both are drawn from one distribution."""
    for (number, dtype), (name, draw) in product(TYPES.items(), DISTRIBUTIONS.items()):
        x = draw(rows).to(dtype)
        for count in counts:
            yield [number, name, f"{count:,}"], draw(count).to(dtype).sort().values, x


def per_call(call: Call, repeats: int = 7) -> float:
    """The median time from a call to the end of its work, after one call to warm up.

    Short calls are repeated for a tenth of a second.
    """
    times: list[float] = []
    while len(times) <= repeats or sum(times[1:]) < 100:
        start = time.perf_counter()
        result = call()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e3)
        del result
    return statistics.median(times[1:])


def on_card(call: Call, repeats: int = 5) -> float:
    """The mean time that the card spends on a call, as CUDA's profiler sees it."""
    call()
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(repeats):
            call()
        torch.cuda.synchronize()
    work = [event for event in profile.events() if event.device_type.name == "CUDA"]
    assert len(work) >= repeats, "the profiler missed a kernel"
    return float(sum(event.device_time for event in work)) / repeats / 1e3


def heading(title: str, names: str) -> None:
    columns = names.split()
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def row(*cells: str | float) -> None:
    texts = [cell if isinstance(cell, str) else f"{cell:.2f}" for cell in cells]
    print(f"| {' | '.join(texts)} |", flush=True)


def summarise(ratios: list[float]) -> None:
    mean = statistics.geometric_mean(ratios)
    print(f"\nRatios: geometric mean {mean:.2f}, least {min(ratios):.2f}")


def in_jax(edges: torch.Tensor, x: torch.Tensor) -> Call:
    """The fastest of JAX's methods that could win at this size."""
    arrays = jax.numpy.from_dlpack(edges), jax.numpy.from_dlpack(x)

    def compiled(method: str) -> Call:
        return lambda: jax.numpy.searchsorted(*arrays, method=method).block_until_ready()

    methods = ["scan_unrolled", "compare_all"][: 2 if len(edges) <= 16 else 1]
    calls = list(map(compiled, methods))
    return min(calls, key=per_call) if len(calls) > 1 else calls[0]


def through_dlpack(edges: object, x: torch.Tensor) -> torch.Tensor:
    return torch.from_dlpack(array.searchsorted(edges, x, dtype="int32"))


def rivals(edges: torch.Tensor, x: torch.Tensor) -> list[Call]:
    return [
        partial(torch.searchsorted, edges, x, out_int32=True),
        partial(cupy.searchsorted, cupy.from_dlpack(edges), cupy.from_dlpack(x)),
        in_jax(edges, x),
    ]


def dlpack(options: argparse.Namespace) -> None:
    """Whole calls from PyTorch's tensors to a new one. Each checks and indexes the edges."""
    heading("Through DLPack", "Type Data Edges PyTorch CuPy JAX binfuse Ratio")
    ratios = []
    for label, edges, x in cases(options.rows, EDGE_COUNTS):
        others, ours = rivals(edges, x), partial(through_dlpack, edges, x)
        assert torch.equal(ours(), others[0]())
        *times, own = map(per_call, [*others, ours])
        ratios.append(min(times) / own)
        row(*label, *times, own, ratios[-1])
    summarise(ratios)


def resident(options: argparse.Namespace) -> None:
    """The card's own time, with the index built."""
    heading("Resident search", "Type Data Edges Copy PyTorch CuPy JAX binfuse Ratio")
    ratios = []
    for label, edges, x in cases(options.rows, EDGE_COUNTS):
        # A copy of half the bytes that a search reads and writes moves as many as it does.
        source = x.view(torch.uint8)[: (x.nbytes + 4 * len(x)) // 2]
        copy = on_card(partial(torch.empty_like(source).copy_, source))
        others, ours = rivals(edges, x), partial(through_dlpack, binfuse.Edges(edges), x)
        assert torch.equal(ours(), others[0]())
        *times, own = map(on_card, [*others, ours])
        ratios.append(min(times) / own)
        row(*label, copy, *times, own, ratios[-1])
    summarise(ratios)


def fused(options: argparse.Namespace) -> None:
    """Search, gather, multiply and select on resident values."""

    @torch.compile(dynamic=False)
    def charge(x: torch.Tensor, edges: torch.Tensor, rates: torch.Tensor) -> torch.Tensor:
        return torch.where(x > 0.5, rates[torch.bucketize(x, edges, out_int32=True)] * x, 0)

    heading("Fused", "Type Data Edges torch.compile binfuse Ratio")
    for label, edges, x in cases(options.rows, [1024]):
        arrays = x, edges, uniform(len(edges) + 1).to(x.dtype)
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, name) for name in ("x", "edges", "rates", "results")]
            for values, file in zip(arrays, files, strict=False):
                values.cpu().numpy().tofile(file)
            example = [options.example] if options.example else CARGO.split()
            ours = float(subprocess.check_output([*example, "cuda", label[0], *files]))
            found = torch.from_numpy(np.fromfile(files[-1], np.uint8)).cuda().view(x.dtype)
        assert torch.equal(found, charge(*arrays))
        rival = on_card(partial(charge, *arrays))
        row(*label, rival, ours, rival / ours)


def windows(options: argparse.Namespace) -> None:
    """Whole calls. CuPy's windows are always float64."""
    heading("Windows", "Type Window Fill PyTorch CuPy binfuse")
    n = options.rows
    for (number, dtype), kind in product(
        TYPES.items(), ["hann", "hamming", "blackman", "bartlett", "kaiser"]
    ):
        beta = {"beta": 8.6} if kind == "kaiser" else {}
        in_torch = partial(
            getattr(torch, f"{kind}_window"), n, periodic=False, dtype=dtype, device="cuda", **beta
        )
        in_cupy = partial(getattr(cupy, kind.replace("hann", "hanning")), n, *beta.values())
        ours = partial(
            array.window, kind, n, param=beta.get("beta"), dtype=f"f{dtype.itemsize}", device="cuda"
        )
        assert (torch.from_dlpack(ours()) - in_torch(dtype=torch.float64)).abs().max() < 1e-6
        fill = partial(torch.full, (n,), 0.5, dtype=dtype, device="cuda")
        row(number, kind, *map(per_call, (fill, in_torch, in_cupy, ours)))


def round_trip(edges: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return torch.searchsorted(edges.cuda(), x.cuda(), out_int32=True).cpu()


def host(options: argparse.Namespace) -> None:
    """Whole calls from NumPy arrays to a new one, with the index built in each."""
    heading("Host to host", "Type Data Edges PyTorch cpu auto cuda PyTorch/cuda cpu/cuda")
    for label, on_device, x in cases(options.rows, [256, 2**16, 2**20, 2**24]):
        arrays = on_device.cpu(), x.cpu()
        ours = partial(array.searchsorted, *(it.numpy() for it in arrays), dtype="int32")
        expected = torch.searchsorted(on_device, x, out_int32=True)
        assert torch.equal(torch.from_numpy(ours(device="cuda")).cuda(), expected)
        rival = per_call(partial(round_trip, *arrays), 1)
        cpu, auto, cuda = (per_call(partial(ours, device=it), 3) for it in ("cpu", "auto", "cuda"))
        row(*label, rival, cpu, auto, cuda, rival / cuda, cpu / cuda)


def auto(options: argparse.Namespace) -> None:
    """One SQL query over a table in memory, whose rows repeat. Run alone, it counts start-up."""
    heading("SQL", "Edges Rows cpu auto cuda")
    random = np.random.default_rng(0)
    x = pa.array(random.random(2**24))
    query = "SELECT sum(searchsorted((SELECT edges FROM e), x)) AS total FROM t"
    times: dict[tuple[int, int], list[float]] = {}
    totals = {}
    lists = {count: pa.array(np.sort(random.random(count))) for count in (256, 2**20, 2**24)}
    jobs = [
        *product(lists, [1, 2**20, options.rows, 16 * options.rows]),
        (2**24, 128 * options.rows),
    ]
    for device, (count, rows) in product(["cpu", "auto", "cuda"], jobs):
        tables = {
            "e": pa.table({"edges": pa.ListArray.from_arrays([0, count], lists[count])}),
            "t": pa.table({"x": pa.chunked_array([x[:rows]] * max(rows // len(x), 1))}),
        }

        def run(device: str = device, tables: dict[str, pa.Table] = tables) -> int:
            result = binfuse.sql(f"SET binfuse.device = '{device}'; {query}", **tables)
            return int(pa.table(result)["total"][0].as_py())

        laps: list[float] = []
        while sum(laps) < 500:
            start = time.perf_counter()
            total = run()
            laps.append((time.perf_counter() - start) * 1e3)
            assert totals.setdefault((count, rows), total) == total
        times.setdefault((count, rows), []).append(statistics.median(laps))
    for (count, rows), each in times.items():
        row(f"{count:,}", f"{rows:,}", *each)


def main() -> None:
    """Prints the tables as they are measured."""
    # The first counts the card's start-up, and the profiler of the last two slows later calls.
    tables = {table.__name__: table for table in (auto, dlpack, windows, host, resident, fused)}
    parser = argparse.ArgumentParser(description="Times binfuse on a CUDA card beside its rivals.")
    parser.add_argument("tables", nargs="*", help=f"some of {', '.join(tables)}; all by default")
    parser.add_argument("--example", help="the built example resident_fused")
    parser.add_argument("--rows", type=int, default=2**27)
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    for name in options.tables or tables:
        torch.manual_seed(0)
        tables[name](options)
    print(f"\n{torch.cuda.get_device_name()}, {os.cpu_count()} cores, {options.rows:,} rows.")
    print(f"PyTorch {torch.__version__}, CuPy {cupy.__version__}, JAX {jax.__version__}.")


if __name__ == "__main__":
    main()
