"""Times binfuse's resident GPU search beside PyTorch and CuPy, on the same card and data.

    cargo build --release --workspace --example resident_search
    python benches/gpu_search.py target/release/examples/resident_search

Prints a Markdown table. Needs an NVIDIA card, PyTorch and CuPy.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cupy  # type: ignore[import-not-found, import-untyped, unused-ignore]
import torch  # type: ignore[import-not-found, unused-ignore]

EDGE_COUNTS = [16, 256, 4096, 2**16, 2**20, 2**24]
TYPES = {"f32": torch.float32, "f64": torch.float64}
CLUSTERS = 32
# Launches per wait, as in the Rust example.
LAUNCHES = 10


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


DISTRIBUTIONS = {
    "uniform": uniform,
    "heavy-tailed": heavy_tailed,
    "clustered": clustered,
}


@dataclass
class Case:
    """One row of the table. Times are in milliseconds."""

    number: str
    distribution: str
    edges: int
    copy: float
    pytorch: float
    cupy: float
    binfuse: float
    from_host: float

    @property
    def ratio(self) -> float:
        """How many times faster binfuse is than the faster rival."""
        return min(self.pytorch, self.cupy) / self.binfuse


def milliseconds(launch: Callable[[], object]) -> float:
    """The median time per launch of three rounds, after one launch to warm up."""
    launch()
    times = []
    for _ in range(3):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(LAUNCHES):
            launch()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e3 / LAUNCHES)
    return statistics.median(times)


def time_binfuse(binary: Path, number: str, arrays: list[torch.Tensor]) -> list[list[float]]:
    """Runs the example on values and lists of edges. It fails on any wrong answer."""
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, str(position)) for position in range(len(arrays))]
        for array, file in zip(arrays, files, strict=True):
            array.cpu().numpy().tofile(file)
        printed = subprocess.check_output([binary, "cuda", number, *files], text=True)
    return [[float(field) for field in line.split()[1:]] for line in printed.splitlines()]


def measure(binary: Path, rows: int, number: str, distribution: str) -> Iterator[Case]:
    """Every count of edges. Edges and values are drawn from one distribution."""
    draw = DISTRIBUTIONS[distribution]
    values = draw(rows).to(TYPES[number])
    tables = [draw(count).to(TYPES[number]).sort().values for count in EDGE_COUNTS]
    out = torch.empty(rows, dtype=torch.int32, device="cuda")
    # A copy of half the bytes that a search reads and writes moves as many as it does.
    source = torch.randint(
        256, ((values.nbytes + out.nbytes) // 2,), dtype=torch.uint8, device="cuda"
    )
    copy = milliseconds(partial(torch.empty_like(source).copy_, source))
    ours = time_binfuse(binary, number, [values, *tables])
    for edges, (resident, from_host) in zip(tables, ours, strict=True):
        in_torch = partial(torch.searchsorted, edges, values, out_int32=True, out=out)
        in_cupy = partial(cupy.searchsorted, cupy.from_dlpack(edges), cupy.from_dlpack(values))
        rivals = milliseconds(in_torch), milliseconds(in_cupy)
        yield Case(number, distribution, len(edges), copy, *rivals, resident, from_host)


def main() -> None:
    """Prints the table as it is measured."""
    parser = argparse.ArgumentParser(description="Times GPU search beside PyTorch and CuPy.")
    parser.add_argument("binary", type=Path, help="the built example resident_search")
    parser.add_argument("--rows", type=int, default=2**27)
    options = parser.parse_args()
    binary = options.binary.resolve(strict=True)
    torch.manual_seed(0)

    print(f"{torch.cuda.get_device_name()}, {options.rows:,} rows, milliseconds.")
    print(f"PyTorch {torch.__version__}, CuPy {cupy.__version__}.\n")
    print("| Type | Data | Edges | Copy | PyTorch | CuPy | binfuse | Ratio | From host memory |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    ratios = []
    for number in TYPES:
        for distribution in DISTRIBUTIONS:
            for case in measure(binary, options.rows, number, distribution):
                ratios.append(case.ratio)
                print(
                    f"| {case.number} | {case.distribution} | {case.edges:,} | {case.copy:.2f} "
                    f"| {case.pytorch:.2f} | {case.cupy:.2f} | {case.binfuse:.2f} "
                    f"| {case.ratio:.1f} | {case.from_host:.0f} |",
                    flush=True,
                )
    print(f"\nGeometric mean of the ratios: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
