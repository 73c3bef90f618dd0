"""binfuse.array on a real CUDA card, with PyTorch, CuPy and JAX: `python tests/cuda_arrays.py`."""

import os

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import unittest
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from unittest import mock

import cupy
import jax
import numpy as np
import torch
from numpy.testing import assert_array_equal

import binfuse
from binfuse import array
from binfuse.array._cuda import CudaArray

jax.config.update("jax_enable_x64", True)
RNG = np.random.default_rng(1)
EDGES, X = np.sort(RNG.random(1000)), RNG.random((300, 501))
PRODUCERS = [lambda values: torch.tensor(values).cuda(), cupy.asarray, jax.numpy.asarray]


def host(result):
    assert result.__dlpack_device__() == (2, 0)
    return torch.from_dlpack(result).cpu().numpy()


class CudaArrays(unittest.TestCase):
    def test_each_library_gives_and_takes(self):
        expected = np.searchsorted(EDGES, X)
        for produce in PRODUCERS:
            found = array.searchsorted(produce(EDGES), produce(X))
            assert_array_equal(host(found), expected, strict=True)
            assert_array_equal(cupy.from_dlpack(found).get(), expected)
            assert_array_equal(jax.numpy.from_dlpack(found), expected)

    def test_types_strides_sorters_and_batches(self):
        for dtype in ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]:
            x, edges = (X * 99).astype(dtype), np.sort(RNG.integers(0, 99, 40))
            found = array.searchsorted(
                binfuse.Edges(edges), cupy.asarray(x).T[::-2], side="right", dtype="u1"
            )
            assert_array_equal(host(found), np.searchsorted(edges, x.T[::-2], "right"))
        edges, x = torch.rand(3, 2, 50).cuda(), torch.rand(3, 2, 999).cuda()
        expected = torch.searchsorted(edges, x, sorter=edges.argsort())
        assert_array_equal(
            host(array.searchsorted(edges, x, sorter=edges.argsort())), expected.cpu()
        )
        self.assertEqual(
            host(array.searchsorted(cupy.asarray(EDGES), 0.5)), np.searchsorted(EDGES, 0.5)
        )
        self.assertEqual(host(array.searchsorted([1], x[:0])).shape, (0, 2, 999))

    def test_large_and_batched_edges_are_searched_in_place(self):
        for dtype in ["i1", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]:
            values = RNG.integers(0, 256, 8 * 60_000, dtype="u1").view(dtype)[:60_000]
            if dtype[0] == "f":
                ends = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, np.finfo(dtype).max]
                ends += [-np.finfo(dtype).smallest_subnormal]
            else:
                ends = [np.iinfo(dtype).min, np.iinfo(dtype).max, 0]
            values[::1000] = np.resize(np.array(ends, dtype), 60)
            for shape, side in product([(), (3, 2)], ["left", "right"]):
                x = values[:54_006].reshape(*shape, -1)
                edges = np.sort(values[30_000:].reshape(*shape, -1))
                expected = array.searchsorted(edges, x, side=side)
                on_card, x = cupy.asarray(edges), cupy.asarray(x)
                with mock.patch.object(CudaArray, "_downloaded", side_effect=AssertionError):
                    rising = array.searchsorted(on_card, x, side=side)
                    falling = array.searchsorted(
                        on_card[..., ::-1],
                        x,
                        side="right" if side == "left" else "left",
                        descending=True,
                        dtype="u2",
                    )
                assert_array_equal(host(rising), expected, strict=True)
                assert_array_equal(host(falling), edges.shape[-1] - expected)

    def test_large_edges_are_checked(self):
        edges, x = cupy.arange(100_000.0), cupy.asarray(X * 1e5)
        with self.assertRaisesRegex(ValueError, "too small an index type"):
            array.searchsorted(edges, x, dtype="u2")
        for position in [1, 77_777, 99_999]:
            flawed = edges.copy()
            flawed[position] = -1
            with self.assertRaisesRegex(ValueError, f"position {position} "):
                array.searchsorted(flawed, x)
        with self.assertRaisesRegex(ValueError, "must be sorted"):
            array.searchsorted(flawed.reshape(10, -1), x[:10])
        shuffled = cupy.asarray(RNG.permutation(100_000).astype("f8"))
        self.assertLessEqual(host(array.searchsorted(shuffled, x, assume_sorted=True)).max(), 1e5)

    def test_any_offset_and_length_and_nothing_beyond(self):
        x = cupy.asarray(X.ravel())
        for start, length in product([0, 1, 2], [1, 1023, 1024, 1025, 70_001]):
            out = cupy.asarray(np.full(length + 9, -1, "i4"))
            array.searchsorted([0.5], x[start:][:length], out=out[start:][:length])
            expected = np.full(length + 9, -1)
            expected[start:][:length] = X.ravel()[start:][:length] > 0.5
            assert_array_equal(out.get(), expected)

    def test_threads_share_the_card(self):
        def search(count):
            edges = np.sort(np.random.default_rng(count).random(count))
            expected = np.searchsorted(edges, X)
            assert_array_equal(array.searchsorted(edges, X, device="cuda"), expected)
            found = array.searchsorted(cupy.asarray(edges), cupy.asarray(X))
            assert_array_equal(host(found), expected)

        with ThreadPoolExecutor(8) as threads:
            list(threads.map(search, range(1, 40_000, 997)))

    def test_where(self):
        x = cupy.asarray(X)
        assert_array_equal(
            host(array.where(x[:, :1] > 0.5, x[0].astype("f4"), x)),
            np.where(X[:, :1] > 0.5, X[0].astype("f4"), X),
        )
        assert_array_equal(
            host(array.where(x > 0.5, x.astype("f2"), 2)),
            np.where(X > 0.5, X.astype("f2"), 2),
            strict=True,
        )
        self.assertIs(array.where(x > 0.5, x[::-1], 0, out=x), x)
        assert_array_equal(x.get(), np.where(X > 0.5, X[::-1], 0))

    def test_windows_have_the_cpus_bits(self):
        kinds = "hann hamming blackman bartlett flattop boxcar triang cosine bohman parzen"
        kinds += " barthann lanczos_periodic"
        with_parameter = [("kaiser", 8.6), ("kaiser", 700), ("gaussian", 999), ("tukey", 0.3)]
        for kind, param in [*((kind, None) for kind in kinds.split()), *with_parameter]:
            assert_array_equal(
                host(array.window(kind, 100_001, param=param, device="cuda")),
                array.window(kind, 100_001, param=param),
            )
        out = torch.zeros(14).cuda()
        array.hanning(7, out=out[::2])
        assert_array_equal(out[::2].cpu(), array.hanning(7, dtype="f4"))

    def test_pending_work_on_the_producers_stream_is_awaited(self):
        x = torch.zeros(1 << 20, device="cuda")
        with torch.cuda.stream(torch.cuda.Stream()):
            # The first launch of each kernel waits for the whole card.
            array.searchsorted([0.5], x.add_(1).add_(-1))
            torch.cuda._sleep(1)
            torch.cuda._sleep(2_000_000_000)
            x += 1
            self.assertFalse(torch.cuda.current_stream().query())
            found = array.searchsorted([0.5], x)
        self.assertEqual(host(found).min(), 1)

    def test_thousands_of_calls_leak_nothing(self):
        edges = torch.tensor(EDGES).cuda()

        def memory_after(calls):
            for call in range(calls):
                found = array.searchsorted(edges, torch.rand(1 << 17, device="cuda"))
                [torch.from_dlpack, cupy.from_dlpack, lambda found: found.__dlpack__()][call % 3](
                    found
                )
            with open("/proc/self/statm") as status:
                resident = int(status.read().split()[1]) * 4096
            return np.array(
                [-torch.cuda.mem_get_info()[0], torch.cuda.memory_allocated(), resident]
            )

        before = memory_after(300)
        self.assertLess((memory_after(3000) - before).max(), 16 << 20)

    def test_errors(self):
        x = torch.rand(5).cuda()
        for call, error, message in [
            (lambda: array.searchsorted(EDGES, x), ValueError, "different devices: cpu and cuda:0"),
            (
                lambda: array.searchsorted([1], x, out=np.zeros(5, int)),
                ValueError,
                "different devices",
            ),
            (lambda: array.searchsorted([1], x, device="cpu"), ValueError, "cannot run on cpu"),
            (lambda: array.searchsorted([2, 1], x), ValueError, "must be sorted"),
            (lambda: array.searchsorted([1], x.half()), TypeError, "cannot search float16"),
            (lambda: array.searchsorted([1], x.bfloat16()), TypeError, "bfloat16"),
            (lambda: array.where(x, x.cfloat(), 0), TypeError, "complex"),
            (lambda: array.hanning(2**40, device="cuda"), MemoryError, "memory"),
        ]:
            with self.assertRaisesRegex(error, f"(?i){message}"):
                call()


if __name__ == "__main__":
    unittest.main()
