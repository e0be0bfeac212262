"""Score the choice of a split on timings from attention_sweep.py, and refit its constants.

A choice's share is the best time of its shape divided by its own time. A size that was not timed
is interpolated between its neighbours in log-log space.
"""

import argparse
import csv
import ctypes
import lzma
import sys
from pathlib import Path

import numpy as np
from attention_rules import CORES, Batch, Rules, Shape
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

# The fields of SplitCosts, in order. A fit measures the first three and searches for the others.
# Its ranges are round and wide, because the shipped constants have seen every fold and would leak.
MEASURED = ("core_gb_per_s", "group_gb_per_s", "latency_ns")
RANGES = {
    "wave_ns": (200, 2000),
    "combine_ns": (1000, 10000),
    "merge_ns": (500, 5000),
    "scatter_percent": (10, 100),
    "drain_percent": (10, 100),
}
TRIALS = 1000
TARGETS = (0.985, 0.95)  # The geometric mean and the tenth percentile.


def read_curves(path: Path) -> dict[Shape, dict[int, float]]:
    """Read the microseconds of each shape by its keys per split. A fault raises a ValueError."""
    try:
        with lzma.open(path, "rt") if path.suffix == ".xz" else path.open() as file:
            rows = list(csv.reader(file))
    except (EOFError, UnicodeError, csv.Error, lzma.LZMAError) as error:
        raise ValueError(f"{path} is cut short or damaged: {error}") from error
    if len(rows) < 2 or "keys_per_split" not in rows[0]:
        raise ValueError(f"{path} must hold the header and the rows of attention_sweep.py")
    curves: dict[Shape, dict[int, float]] = {}
    for line, row in enumerate(rows[1:], 2):
        try:
            if len(row) != 11:
                raise ValueError(f"the row has {len(row)} cells, but must have 11")
            *facts, lengths, keys, us, _ = row
            heads, kv_heads, dim, tile, threads, registers, shared = map(int, facts)
            batch = tuple(map(int, lengths.split()))
            if not (batch and min(tile, int(keys)) > 0 and 0 < float(us) < np.inf):
                raise ValueError("the row needs lengths, and a key tile, keys and a time above 0")
        except ValueError as error:
            raise ValueError(f"{path}, line {line}: {error}") from error
        shape = Shape(heads, kv_heads, dim, tile, threads, registers, shared, batch)
        curves.setdefault(shape, {})[int(keys)] = float(us)
    for shape, curve in curves.items():
        if max(curve) < max(shape.lengths):  # A sweep writes the time without a split last.
            raise ValueError(f"{path} may be cut short: {shape} has no time without a split")
    return curves


class Timings:
    """The shapes of some files of timings, and the share of every size of a split."""

    def __init__(self, paths: list[Path], rules: Rules) -> None:
        curves = {
            (source, shape): curve
            for source, path in enumerate(paths)
            for shape, curve in read_curves(path).items()
        }
        self.rules = rules
        self.curves = list(curves.values())
        self.sources = np.array([source for source, _ in curves])
        self.shapes = [shape for _, shape in curves]
        self.planned = np.array([rules.planned(shape) for shape in self.shapes])
        self._batches = (Batch * len(curves))(*(shape.batch for shape in self.shapes))
        self._key_tiles = np.array([shape.key_tile for shape in self.shapes])
        self._shares = np.zeros((len(curves), max(shape.tiles for shape in self.shapes)))
        sizes = np.arange(1, self._shares.shape[1] + 1)
        for row, tile, curve in zip(self._shares, self._key_tiles, curves.values(), strict=True):
            log_keys, log_us = np.log(sorted(curve.items())).T
            row[:] = np.exp(log_us.min() - np.interp(np.log(sizes * tile), log_keys, log_us))

    def shares(self, keys: Ints) -> Floats:
        """The share of one choice of keys per split for each shape."""
        return np.asarray(self._shares[np.arange(len(keys)), keys // self._key_tiles - 1], float)

    def choices(self, costs: Ints) -> Ints:
        """The keys per split that the library's rule chooses with the given constants."""
        keys = np.zeros(len(self.shapes), np.int64)
        count = ctypes.c_uint64(len(keys))
        self.rules.library.splits_with(costs.ctypes, self._batches, count, keys.ctypes)
        return keys


def measure(timings: Timings, chosen: Mask) -> list[float]:
    """Read the bandwidth off the fastest batches, and a tile's time off long, lone sequences."""
    rates, terms, tile_ns = [], [], []
    for i in np.flatnonzero(chosen):
        shape, curve = timings.shapes[i], timings.curves[i]
        tiles = sum(shape.lengths) * shape.kv_heads / shape.key_tile
        rates.append(tiles * shape.tile_bytes / min(curve.values()) / 1000 / CORES)
        if len(shape.lengths) * shape.kv_heads <= CORES // 4 and shape.tiles >= 64:
            buffers = min(max(shape.shared_bytes // shape.tile_bytes, 1), 4)
            terms.append((shape.tile_bytes, 1 / buffers))
            tile_ns.append(curve[max(curve)] * 1000 / shape.tiles)
    if len(set(terms)) < 2:
        raise ValueError("a fit needs small batches of long sequences, at two sizes of a tile")
    byte_ns, latency_ns = np.linalg.lstsq(np.array(terms), np.array(tile_ns), rcond=None)[0]
    if min(byte_ns, latency_ns) <= 0:
        raise ValueError("the time of a tile is not a latency plus a time for each byte")
    return [float(np.quantile(rates, 0.95)), 1 / byte_ns, latency_ns]


def fit(timings: Timings, chosen: Mask) -> Ints:
    """Search at random, and average the best hundredth, which is steadier than the very best."""
    low, high = np.log(list(RANGES.values())).T
    draws = np.exp(np.random.default_rng(0).uniform(low, high, (TRIALS, len(RANGES))))
    measured = np.tile(measure(timings, chosen), (TRIALS, 1))
    trials = np.rint(np.hstack([measured, draws])).astype(np.int64)
    lost = -np.log([timings.shares(timings.choices(costs))[chosen] for costs in trials])
    penalties = (lost + 8 * lost**2).sum(axis=1)  # The square weighs the worst choices more.
    best = trials[np.argsort(penalties, kind="stable")[: TRIALS // 100]]
    return np.array(np.rint(np.exp(np.log(best).mean(axis=0))), np.int64)


def cross_validate(timings: Timings) -> Ints:
    """Choose for each shape with constants that were fitted without its head layout."""
    layouts = [(shape.heads, shape.kv_heads, shape.head_dim) for shape in timings.shapes]
    if len(set(layouts)) < 2:
        raise ValueError("cross-validation needs two head layouts or more")
    keys = np.zeros(len(layouts), np.int64)
    for layout in set(layouts):
        held_out = np.array([each == layout for each in layouts])
        keys[held_out] = timings.choices(fit(timings, ~held_out))[held_out]
    return keys


def figures(shares: Floats) -> tuple[float, float, float]:
    """The geometric mean, the tenth percentile and the worst."""
    return np.exp(np.log(shares).mean()), float(np.quantile(shares, 0.1)), shares.min()


def report(timings: Timings, paths: list[Path], choices: dict[str, Ints]) -> bool:
    """Print the figures for each file, and return whether the library's reach the targets."""
    is_ragged = np.array([len(set(shape.lengths)) > 1 for shape in timings.shapes])
    reached = True
    for source, path in enumerate(paths):
        own = timings.sources == source
        print(f"{path.name}, {own.sum()} shapes: geometric mean, tenth percentile, worst")
        print(f"{'':20}{'all':24}{'uniform':24}ragged")
        for name, keys in choices.items():
            shares = timings.shares(keys)
            parts = (shares[own], shares[own & ~is_ragged], shares[own & is_ragged])
            cells = (" ".join(f"{x:.4f}" for x in figures(p)) if len(p) else "" for p in parts)
            mean, tenth, _ = figures(shares[own])
            missed = not name.startswith("Flash") and (mean < TARGETS[0] or tenth < TARGETS[1])
            line = "".join(f"{cell:24}" for cell in cells) + ("below target" if missed else "")
            print(f"  {name:18}{line}".rstrip())
            reached &= not missed
    return reached


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="the shared library built from split_rule.cpp")
    parser.add_argument("timings", type=Path, nargs="+", help="CSV files, plain or compressed")
    parser.add_argument("--fit", action="store_true", help="cross-validate, and print constants")
    parser.add_argument("--check", action="store_true", help="fail if a target is missed")
    args = parser.parse_args()
    try:
        rules = Rules(args.library)
        timings = Timings(args.timings, rules)
        shipped = np.zeros(len(MEASURED) + len(RANGES), np.int64)
        rules.library.shipped_costs(shipped.ctypes)
        if not np.array_equal(timings.choices(shipped), timings.planned):
            raise ValueError("splits_with and planned_split disagree, so a fit would mislead")
        choices = {
            "FlashAttention 2": np.array([rules.flash_attention(s) for s in timings.shapes]),
            "FlashInfer": np.array([rules.flashinfer(s) for s in timings.shapes]),
            "shipped": timings.planned,
            "within a bound": np.array([rules.bounded(s) for s in timings.shapes]),
        }
        if args.fit:
            choices["cross-validated"] = cross_validate(timings)
            fitted = fit(timings, timings.sources >= 0)
            for name, new, old in zip((*MEASURED, *RANGES), fitted, shipped, strict=True):
                print(f"{name} = {new} (shipped: {old})")
    except (OSError, ValueError) as error:
        parser.exit(2, f"{parser.prog}: error: {error}\n")
    return 0 if report(timings, args.timings, choices) or not args.check else 1


if __name__ == "__main__":
    sys.exit(main())
