"""A real CUDA card that fills up, and then is lost: `python tests/cuda_failures.py`.

It takes all the card's free memory for some seconds. The tests run in the order of their names.
"""

import contextlib
import re
import unittest

import cupy
import numpy as np
import pyarrow as pa

import binfuse
from binfuse import array

RNG = np.random.default_rng(1)
EDGES, X = np.sort(RNG.random(2**24)), RNG.random(2**22)
#: Enough for `auto` to try a card that has started.
REPEATS = 1024
QUERY = "SELECT sum(searchsorted((SELECT edges FROM e), x)) AS total FROM t"


def sql(device, query, repeats):
    return pa.table(
        binfuse.sql(
            f"SET binfuse.device = '{device}'; {query}",
            e=pa.table({"edges": pa.ListArray.from_arrays([0, len(EDGES)], EDGES)}),
            t=pa.table({"x": pa.chunked_array([pa.array(X)] * repeats)}),
        )
    )


class Failures(unittest.TestCase):
    def check_that_auto_finishes_and_cuda_fails(self, reason):
        total = sql("auto", QUERY, REPEATS)["total"][0].as_py()
        self.assertEqual(total, REPEATS * int(array.searchsorted(EDGES, X, device="cpu").sum()))
        with self.assertRaisesRegex(RuntimeError, f"cuda:0.*{reason}"):
            array.searchsorted(EDGES, X, device="cuda")
        with self.assertRaisesRegex(Exception, f"cuda:0.*{reason}"):
            sql("cuda", QUERY, 1)

    def test_1_a_full_card(self):
        array.searchsorted([0.5], X[:9], device="cuda")
        held = []
        for size in [2**30, 2**25]:
            with contextlib.suppress(cupy.cuda.runtime.CUDARuntimeError):
                while True:
                    held.append(cupy.cuda.runtime.malloc(size))
        try:
            self.check_that_auto_finishes_and_cuda_fails("out of memory")
        finally:
            for address in held:
                cupy.cuda.runtime.free(address)

    def test_2_auto_takes_the_card_once_it_has_room(self):
        plan = sql("auto", f"EXPLAIN ANALYZE {QUERY}", REPEATS)["plan"][0].as_py()
        self.assertRegex(plan, "gpu_rows=[1-9]")
        print(*re.findall(r"[cg]pu_(?:rows|time)=[^,\]]*", plan))

    def test_3_a_lost_card(self):
        # After a kernel traps, the driver fails all further work in the process.
        trap = cupy.RawKernel('extern "C" __global__ void stop() { asm("trap;"); }', "stop")
        with self.assertRaises(cupy.cuda.runtime.CUDARuntimeError):
            trap((1,), (1,), ())
            cupy.cuda.runtime.deviceSynchronize()
        self.check_that_auto_finishes_and_cuda_fails("the GPU failed")


if __name__ == "__main__":
    unittest.main()
