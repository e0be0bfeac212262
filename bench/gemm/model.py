"""Timings from sweep.py, and the library's cost model on them, through model.cpp."""

import ctypes
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from table import decimal_mark, read_table

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

# The fields of GemmRates and GemmConstants, in order.
RATES = (
    "memory_gb_per_s cache_bytes gflops_16_bit gflops_8_bit matrix_rows cores core_threads "
    "core_shared_bytes"
).split()
CONSTANTS = (
    "latency_ns load_gb_per_s cache_gb_per_s hot_row_gb_per_s row_overhead_bytes "
    "short_tile_percent short_tile_wait_ps stall_percent contention_percent slice_ns"
).split()
FIELDS = RATES + CONSTANTS
Fields = ctypes.c_uint64 * len(FIELDS)
# The columns that hold whole numbers, each with its least value.
COUNTS = dict.fromkeys("m n k tile_m tile_n tile_k stages warps".split(), 1)
COUNTS |= {"registers": 0, "shared_bytes": 0, "split_k": 1}


@dataclass(frozen=True)
class Timings:
    """One sweep. An entry of `us` is NaN if that split was not timed."""

    type: str
    shapes: Ints  # [shape, (m, n, k)]
    kernels: Ints  # [shape, kernel, the fields of GemmKernel], from the unsplit rows
    splits: Ints  # [split], rising from 1
    us: Floats  # [shape, kernel, split]

    def select(self, shapes: NDArray[np.bool_]) -> "Timings":
        return replace(
            self, shapes=self.shapes[shapes], kernels=self.kernels[shapes], us=self.us[shapes]
        )

    def shares(self) -> Floats:
        """The best time over each time. An untimed split counts as its kernel's slowest."""
        us = np.where(np.isnan(self.us), np.nanmax(self.us, axis=2, keepdims=True), self.us)
        return np.asarray(us.min(axis=(1, 2), keepdims=True) / us)

    def shares_of(self, kernel: Ints, split: Ints) -> Floats:
        """The share of one pick for each shape. A split is rounded down to one of the sweep."""
        place = np.searchsorted(self.splits, split, side="right") - 1
        return self.shares()[np.arange(len(self.shapes)), kernel, place]


def read_timings(path: Path, element_type: str) -> Timings:
    """Read a CSV file of sweep.py, plain or compressed."""
    rows = read_table(path, [*COUNTS, "us"], [])
    mark = decimal_mark(rows, "us")
    times = [row.time("us", mark) for row in rows]
    facts = np.array([[row.count(*column) for column in COUNTS.items()] for row in rows])
    shapes, shape = np.unique(facts[:, :3], axis=0, return_inverse=True)
    tiles, tile = np.unique(facts[:, 3:8], axis=0, return_inverse=True)
    splits, split = np.unique(facts[:, 10], return_inverse=True)
    shape, tile = shape.ravel(), tile.ravel()
    us = np.full((len(shapes), len(tiles), len(splits)), np.nan)
    us[shape, tile, split] = times
    for at, missing in np.argwhere(np.isnan(us[:, :, 0]) | (splits[0] != 1)):
        raise rows[np.argmax(shape == at)].error(
            f"this shape has no time with a split_k of 1 for the tile {tiles[missing].tolist()}"
        )
    kernels = np.zeros((len(shapes), len(tiles), 7), np.int64)
    whole = split == 0
    kernels[shape[whole], tile[whole]] = facts[whole, 3:10]
    kernels[:, :, 4] *= 32  # Warps to threads.
    return Timings(element_type, shapes, kernels, splits, us)


class Sweep(ctypes.Structure):
    _fields_ = [
        ("device", ctypes.c_char_p),
        ("model", Fields),
        ("is_fp8", ctypes.c_uint64),
        ("counts", ctypes.c_uint64 * 3),
        ("arrays", ctypes.c_void_p * 3),
    ]


class Model:
    """The cost model for one preset. `values` starts as the shipped rates and constants."""

    def __init__(self, library: Path, device: str) -> None:
        self.library = ctypes.CDLL(str(library.resolve()))
        self.library.shipped_model.restype = ctypes.c_bool
        self.library.rank.restype = ctypes.c_char_p
        self.device = device.encode()
        shipped = Fields()
        if not self.library.shipped_model(self.device, shipped):
            raise ValueError(f"{device} is no device preset")
        self.values: dict[str, int] = dict(zip(FIELDS, shipped, strict=True))

    def _sweep(self, timings: Timings) -> Sweep:
        arrays = (timings.shapes, timings.kernels, timings.splits)
        return Sweep(
            self.device,
            Fields(*(self.values[name] for name in FIELDS)),
            timings.type == "fp8",
            timings.us.shape,
            tuple(array.ctypes.data for array in arrays),
        )

    def picoseconds(self, timings: Timings) -> Floats:
        """An estimate for each entry of `timings.us`."""
        result = np.zeros(timings.us.shape, np.int64)
        self.library.estimate(ctypes.byref(self._sweep(timings)), result.ctypes)
        return result.astype(np.float64)

    def shares(self, timings: Timings, count: int = 4) -> Floats:
        """The shares of the first choices of rank_gemm: [shape, place]."""
        picks = np.zeros((len(timings.shapes), count, 2), np.int64)
        if refusal := self.library.rank(ctypes.byref(self._sweep(timings)), count, picks.ctypes):
            raise ValueError(refusal.decode())
        return np.stack([timings.shares_of(*picks[:, i].T) for i in range(count)], axis=1)


def geometric_mean(shares: Floats) -> float:
    return float(np.exp(np.log(shares).mean()))
