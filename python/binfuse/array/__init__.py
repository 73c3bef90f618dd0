"""binfuse's functions for N-dimensional arrays.

Inputs are NumPy arrays, sequences, or DLPack arrays in host or CUDA memory. Work runs where the
data lives: host inputs give a NumPy array, and CUDA inputs a `CudaArray`.
"""

from binfuse.array._cuda import CudaArray
from binfuse.array._search import bucketize, searchsorted
from binfuse.array._where import where
from binfuse.array._windows import bartlett, blackman, hamming, hanning, kaiser, window

__all__ = [
    "CudaArray",
    "bartlett",
    "blackman",
    "bucketize",
    "hamming",
    "hanning",
    "kaiser",
    "searchsorted",
    "where",
    "window",
]
