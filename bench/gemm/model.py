"""The library's own cost model, which Python calls through model.cpp."""

import ctypes
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from timings import Floats, Timings

HERE = Path(__file__).resolve().parent

# The fields of GemmRates, GemmConstants and GemmScheduleConstants, in order.
RATES = (
    "memory_gb_per_s cache_bytes gflops_16_bit gflops_8_bit matrix_rows cores core_threads "
    "core_shared_bytes"
).split()
CONSTANTS = (
    "latency_ns load_gb_per_s cache_gb_per_s hot_row_gb_per_s row_overhead_bytes "
    "short_tile_percent short_tile_wait_ps stall_percent contention_percent slice_ns"
).split()
SCHEDULE_CONSTANTS = (
    "launch_ns latency_ns matrix_percent barrier_ns load_gb_per_s b_load_percent cache_gb_per_s "
    "contention_percent slice_ns lock_ns padding_row_ps merged_groups"
).split()
# The numbers of a GemmModel, in order, each with its path in that struct.
FIELDS = [
    *(f"rates.{name}" for name in RATES),
    *(f"constants.{name}" for name in CONSTANTS),
    *(
        f"{family}.{name}"
        for family in ("multistage", "specialized")
        for name in SCHEDULE_CONSTANTS
    ),
]
Words = ctypes.c_uint64 * len(FIELDS)


class Sweep(ctypes.Structure):
    _fields_ = [
        ("device", ctypes.c_char_p),
        ("model", Words),
        ("is_fp8", ctypes.c_uint64),
        ("counts", ctypes.c_uint64 * 3),
        ("arrays", ctypes.c_void_p * 3),
    ]


def load_library(path: Path | None) -> ctypes.CDLL:
    """Load a built model.cpp, or without a path compile it with $CXX."""
    if path is not None:
        return ctypes.CDLL(str(path.resolve()))
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, "gemm_model.so")
        flags = ["-std=c++17", "-O2", "-shared", "-fPIC", "-fvisibility-inlines-hidden"]
        files = [f"-I{HERE.parents[1] / 'include'}", str(HERE / "model.cpp"), "-o", str(built)]
        try:
            subprocess.run([*compiler, *flags, *files], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise ValueError(
                f"{compiler[0]} could not compile model.cpp; set CXX to GCC or Clang"
            ) from error
        return ctypes.CDLL(str(built))


class Model:
    """The cost model for one preset. `values` starts as the shipped rates and constants."""

    def __init__(self, library: ctypes.CDLL, device: str) -> None:
        self.library = library
        self.library.shipped_model.restype = ctypes.c_bool
        self.library.rank.restype = ctypes.c_char_p
        self.device = device.encode()
        self.shipped = Words()
        if not self.library.shipped_model(self.device, self.shipped):
            raise ValueError(f"{device} is no device preset; `dispatchplan devices` lists them")
        self.values: dict[str, int] = dict(zip(FIELDS, self.shipped, strict=True))

    def _sweep(self, timings: Timings) -> Sweep:
        arrays = (timings.shapes, timings.kernels, timings.splits)
        return Sweep(
            self.device,
            Words(*(self.values[name] for name in FIELDS)),
            timings.type == "fp8",
            timings.us.shape,
            tuple(array.ctypes.data for array in arrays),
        )

    def picoseconds(self, timings: Timings) -> Floats:
        """Give an estimate for each entry of `timings.us`, and 2^63 for one that cannot run."""
        result = np.zeros(timings.us.shape, np.int64)
        self.library.estimate(ctypes.byref(self._sweep(timings)), result.ctypes)
        return result.astype(np.float64)

    def shares(self, timings: Timings, count: int = 4, has_options: bool = True) -> Floats:
        """Give the shares of the first choices of rank_gemm: [shape, place]."""
        picks = np.zeros((len(timings.shapes), count, 2), np.int64)
        sweep = ctypes.byref(self._sweep(timings))
        if refusal := self.library.rank(sweep, ctypes.c_bool(has_options), count, picks.ctypes):
            raise ValueError(f"{timings.name}: {refusal.decode()}")
        return np.stack([timings.shares_of(*picks[:, i].T) for i in range(count)], axis=1)


def geometric_mean(shares: Floats) -> float:
    return float(np.exp(np.log(shares).mean()))
