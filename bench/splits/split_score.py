"""Score the choice of a split on files of timings, and refit its constants.

A choice's share is the best time of its shape divided by its own time.
"""

import argparse
import sys
from collections.abc import Callable, Hashable
from pathlib import Path

import numpy as np
from attention_rules import Decode, flash_attention, flashinfer
from numpy.typing import NDArray
from split_timings import Ints, Library, Shape, read_shapes

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# The fields of SplitCosts, in order. The ranges are round and wide, because the shipped constants
# have seen every fold and would leak.
RANGES = {
    "partials_gb_per_s": (30, 1000),
    "group_gb_per_s": (20, 200),
    "latency_ns": (200, 2000),
    "wave_ns": (500, 5000),
    "combine_ns": (1000, 5000),
    "merge_ns": (500, 5000),
    "scatter_percent": (5, 50),
    "drain_percent": (10, 100),
    "products_per_ns": (50, 1000),
}
TRIALS = 1500
# The least geometric mean of each kernel's shares.
FLOORS = {
    "triton": 0.98,
    "flashinfer": 0.98,
    "sglang": 0.95,
    "sglang-latent": 0.94,
    "vllm": 0.94,
    "vllm, within a bound": 0.91,  # Its count of splits is then the same for every step.
    "softmax": 0.96,
    "argmax": 0.96,
    "sum": 0.96,
    "matvec-fp16": 0.95,
    "matvec-int4": 0.98,
    "tiled-fp16": 0.96,
    "tiled-int4": 0.98,
    "triton-linear-32": 0.95,
    "triton-linear-64": 0.95,
    "all linear": 0.965,
}


class Timings:
    """The shapes of some files, in sets that each have one file and one kernel."""

    def __init__(self, paths: list[Path], library: Library) -> None:
        rows = [(path.name, *item) for path in paths for item in read_shapes(path).items()]
        self.library = library
        self.shapes = [shape for _, shape, _ in rows]
        self.times = [times for _, _, times in rows]
        keys = [(file, shape.kernel) for file, shape, _ in rows]
        self.sets = {key: np.array([each == key for each in keys]) for key in dict.fromkeys(keys)}
        self.weights = sum(chosen / chosen.sum() for chosen in self.sets.values())

    def shares(self, costs: Ints, within_bound: bool = False) -> Floats:
        """The share of the library's choice for each shape, under the given constants."""
        choices = self.library.choose(self.shapes, costs, within_bound).tolist()
        return np.array([t.share(*choice) for t, choice in zip(self.times, choices, strict=True)])

    def peer_shares(self, rule: Callable[[Decode, Library], int]) -> Floats:
        """The shares of another project's rule on the project's own kernel, and NaN elsewhere."""
        return np.array(
            [
                times.share(0, rule(Decode.of(shape), self.library))
                if shape.kernel == "triton"
                else np.nan
                for shape, times in zip(self.shapes, self.times, strict=True)
            ]
        )


class Fit:
    """A random search, whose trials are scored once on every shape."""

    def __init__(self, timings: Timings) -> None:
        low, high = np.log(list(RANGES.values())).T
        self.timings = timings
        self.logs = np.random.default_rng(0).uniform(low, high, (TRIALS, len(RANGES)))
        lost = -np.log([timings.shares(self.rounded(logs)) for logs in self.logs])
        self.penalties = (lost + 2 * lost**2) * timings.weights  # The worst choices weigh more.

    @staticmethod
    def rounded(logs: Floats) -> Ints:
        return np.array(np.rint(np.exp(logs)), np.int64)

    def best(self, chosen: Mask) -> Ints:
        """The mean of the best fiftieth on some shapes, which is steadier than the very best."""
        order = np.argsort(self.penalties @ chosen, kind="stable")
        return self.rounded(self.logs[order[: TRIALS // 50]].mean(axis=0))

    def cross_validated(self, fold_of: Callable[[Shape], Hashable]) -> Floats:
        """The share of each shape under constants that were fitted without its fold."""
        folds = [fold_of(shape) for shape in self.timings.shapes]
        shares = np.full(len(folds), np.nan)
        for fold in set(folds) if len(set(folds)) > 1 else ():
            held_out = np.array([each == fold for each in folds])
            shares[held_out] = self.timings.shares(self.best(~held_out))[held_out]
        return shares


def report(timings: Timings, library: dict[str, Floats], peers: dict[str, Floats]) -> bool:
    """Print the figures of each set, and return whether the library's reach their floors."""
    sets = dict(timings.sets)
    if (is_linear := np.array([shape.is_linear for shape in timings.shapes])).any():
        sets["", "all linear"] = is_linear
    reached = True
    print("Each line has the geometric mean, the tenth percentile and the worst share.")
    for (file, kernel), chosen in sets.items():
        print(f"{kernel}, {chosen.sum()} shapes{f' of {file}' if file else ''}")
        for name, all_shares in (library | peers).items():
            shares = all_shares[chosen]
            if np.isnan(shares).any():
                continue
            mean = np.exp(np.log(shares).mean())
            missed = name in library and mean < FLOORS.get(
                f"{kernel}, {name}", FLOORS.get(kernel, 1)
            )
            figures = f"{mean:.4f} {np.quantile(shares, 0.1):.3f} {shares.min():.3f}"
            print(f"  {name:26}{figures}{'  below its floor' if missed else ''}")
            reached &= not missed
    return reached


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="the shared library built from split_rule.cpp")
    parser.add_argument("timings", type=Path, nargs="+", help="CSV files, plain or compressed")
    parser.add_argument("--fit", action="store_true", help="cross-validate, and print constants")
    parser.add_argument("--check", action="store_true", help="fail if a floor is missed")
    args = parser.parse_args()
    try:
        library = Library(args.library)
        timings = Timings(args.timings, library)
        shares = {
            "shipped": timings.shares(library.shipped),
            "within a bound": timings.shares(library.shipped, within_bound=True),
        }
        shares["within a bound"][[not shape.lengths for shape in timings.shapes]] = np.nan
        if args.fit:
            fit = Fit(timings)
            shares["without its kernel"] = fit.cross_validated(lambda shape: shape.kernel)
            shares["without its layout"] = fit.cross_validated(lambda shape: shape.layout)
            fitted = fit.best(np.ones(len(timings.shapes), np.bool_))
            for name, new, old in zip(RANGES, fitted, library.shipped, strict=True):
                print(f"{name} = {new} (shipped: {old})")
        peers = {
            "its own rule": np.array([times.best / times.own for times in timings.times]),
            "FlashInfer's rule": timings.peer_shares(flashinfer),
            "FlashAttention 2's rule": timings.peer_shares(flash_attention),
        }
    except (OSError, ValueError) as error:
        parser.exit(2, f"{parser.prog}: error: {error}\n")
    return 0 if report(timings, shares, peers) or not args.check else 1


if __name__ == "__main__":
    sys.exit(main())
