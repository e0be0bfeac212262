"""Files of timings for the choice of a split, and the library's choices for their shapes.

Each row has the facts of a shape, one choice and its microseconds. The columns tell the planner.
"""

import csv
import ctypes
import lzma
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]

ATTENTION = ("heads", "kv_heads", "head_dim", "key_tile", "threads", "registers", "shared_bytes")
ROWS = ("item_bytes", "rows", "length")
LINEAR = ("weight_bits", "tile_n", "tile_m", "tile_k", "registers", "shared_bytes", "m", "n", "k")
# These are the numbers of Job::Planner in split_rule.cpp, where plain attention is 0.
PLANNERS = {"vllm": 1, "softmax": 2, "argmax": 3, "sum": 4}
LINEAR_PLANNER = 5


class Job(ctypes.Structure):
    _fields_ = [
        ("planner", ctypes.c_uint64),
        ("facts", ctypes.c_uint64 * 9),
        ("sequences", ctypes.c_uint64),
        ("lengths", ctypes.POINTER(ctypes.c_uint64)),
    ]


@dataclass(frozen=True)
class Shape:
    """One job of a compiled kernel. Only attention has lengths."""

    kernel: str
    facts: tuple[int, ...]
    lengths: tuple[int, ...] = ()

    @property
    def is_linear(self) -> bool:
        return len(self.facts) == len(LINEAR)

    @property
    def layout(self) -> tuple[int, ...]:
        """The heads of attention, or else the length of a row or of K."""
        return self.facts[:3] if self.lengths else self.facts[-1:]

    @cached_property
    def job(self) -> Job:
        planner = LINEAR_PLANNER if self.is_linear else PLANNERS.get(self.kernel, 0)
        lengths = (ctypes.c_uint64 * len(self.lengths))(*self.lengths)
        return Job(planner, self.facts, len(lengths), lengths)


class Times:
    """The microseconds of one shape, by group size and then by split."""

    def __init__(self) -> None:
        self.curves: dict[int, dict[int, float]] = {}
        self.best = np.inf
        self.own = np.nan  # This is the time of the choice that the kernel's own project makes.
        self._shares: dict[tuple[int, int], float] = {}

    def share(self, threads: int, split: int) -> float:
        """The best time over that of a choice, which is interpolated in log-log space."""
        if (threads, split) not in self._shares:
            if threads not in self.curves:
                raise ValueError(f"a group of {threads} threads was not timed")
            log_splits, log_us = np.log(sorted(self.curves[threads].items())).T
            us = np.exp(np.interp(np.log(split), log_splits, log_us))
            self._shares[threads, split] = self.best / us
        return self._shares[threads, split]


def add_row(shapes: dict[Shape, Times], row: dict[str, str]) -> None:
    names = ATTENTION if "lengths" in row else LINEAR if "k" in row else ROWS
    lengths = tuple(map(int, row.get("lengths", "").split()))
    shape = Shape(row.get("kernel", "triton"), tuple(int(row[name]) for name in names), lengths)
    split, us = int(row["keys_per_split" if lengths else "splits"]), float(row["us"])
    is_own = row.get("is_own") == "1"
    if not (0 < us < np.inf and (split > 0 or is_own)):
        raise ValueError("the row needs a split and a time above 0")
    times = shapes.setdefault(shape, Times())
    times.best = min(times.best, us)
    if is_own:
        times.own = us
    if split > 0:  # SGLang's own rule has no one size.
        times.curves.setdefault(int(row.get("group_size", 0)), {})[split] = us


def read_shapes(path: Path) -> dict[Shape, Times]:
    """Read a file of timings. A fault raises a ValueError."""
    try:
        with lzma.open(path, "rt") if path.suffix == ".xz" else path.open() as file:
            rows = list(csv.reader(file))
    except (EOFError, UnicodeError, csv.Error, lzma.LZMAError) as error:
        raise ValueError(f"{path} is cut short or damaged: {error}") from error
    if len(rows) < 2 or "us" not in rows[0]:
        raise ValueError(f"{path} must hold the header and the rows of a sweep")
    shapes: dict[Shape, Times] = {}
    for line, row in enumerate(rows[1:], 2):
        try:
            if len(row) != len(rows[0]):
                raise ValueError(f"the row has {len(row)} cells, but must have {len(rows[0])}")
            add_row(shapes, dict(zip(rows[0], row, strict=True)))
        except KeyError as error:
            raise ValueError(f"{path}, line {line}: the row has no {error}") from error
        except ValueError as error:
            raise ValueError(f"{path}, line {line}: {error}") from error
    for shape, times in shapes.items():
        # attention_sweep.py writes the time without a split last.
        if shape.kernel == "triton" and max(times.curves[0]) < max(shape.lengths):
            raise ValueError(f"{path} may be cut short: {shape} has no time without a split")
    return shapes


class Library:
    """The shared library that is built from split_rule.cpp."""

    def __init__(self, path: Path) -> None:
        self._library = ctypes.CDLL(str(path.resolve()))
        self.shipped = np.zeros(9, np.int64)
        self._library.shipped_costs(self.shipped.ctypes)

    def resident_groups(self, *kernel: int) -> int:
        """The groups that share a core, for a kernel's threads, registers and shared bytes."""
        return int(self._library.resident_groups(*map(ctypes.c_uint64, kernel)))

    def choose(self, shapes: list[Shape], costs: Ints, within_bound: bool = False) -> Ints:
        """The group size and the split of each shape, under the given constants."""
        jobs = (Job * len(shapes))(*(shape.job for shape in shapes))
        choices = np.zeros((len(shapes), 2), np.int64)
        count = ctypes.c_uint64(len(shapes))
        self._library.choose(costs.ctypes, jobs, count, within_bound, choices.ctypes)
        if not choices[:, 1].all():
            raise ValueError(f"the library refuses {shapes[choices[:, 1].argmin()]}")
        return choices
