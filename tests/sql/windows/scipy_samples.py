"""Print SciPy's samples of every window: `python scipy_samples.py > scipy_samples.txt`."""

from scipy.signal import windows

PLAIN = "hann hamming blackman bartlett blackmanharris nuttall flattop boxcar triang cosine"
MORE = "bohman parzen barthann lanczos"
WITH_PARAMETER = {"kaiser": 8.6, "tukey": 0.7, "gaussian": 1.5, "general_hamming": 0.6}

for kind in [*PLAIN.split(), *MORE.split(), *WITH_PARAMETER]:
    parameter = [WITH_PARAMETER[kind]] if kind in WITH_PARAMETER else []
    for suffix, symmetric in [("", True), ("_periodic", False)]:
        for n in [1, 2, 7, 8]:
            samples = getattr(windows, kind)(n, *parameter, sym=symmetric)
            arguments = ", ".join([f"'{kind}{suffix}'", *map(str, [n, *parameter])])
            print(f"{arguments}:", *(repr(float(sample)) for sample in samples))
