"""Score the GEMM cost model on timings from sweep.py, and refit its constants to them.

A choice's share is the best time of its shape divided by its own time.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.optimize
from model import CONSTANTS, FIELDS, Floats, Model, Timings, geometric_mean, read_timings

# A fit starts from round guesses. The shipped constants have seen every fold, so they would leak.
START = np.array([500, 100, 100, 1000, 20, 300, 30, 30, 70, 200])
# Geometric mean, tenth percentile, worst, and geometric mean of the best of four.
TARGETS = {"bf16": (0.97, 0.91, 0.75, 0.99), "fp8": (0.95, 0, 0, 0)}
BLUR = 0.015  # In a fit, choices whose estimates are this close share the pick.
TIME_WEIGHT = 0.3  # Of the error in time, which keeps the constants physical.


def loss_on(model: Model, timings: Timings) -> Callable[[], float]:
    """A smooth form of the lost share, plus the error in the times of the better choices."""
    regret = -np.log(timings.shares())
    penalty = regret + 2 * regret**2
    steps = -(-timings.shapes[:, 2, None, None] // timings.kernels[:, :, 2, None])
    empty_slice = (timings.splits - 1) * -(-steps // timings.splits) >= steps
    barred = np.where(empty_slice, 100.0, 0.0)
    log_time = np.log(np.nan_to_num(timings.us, nan=1) * 1e6)
    weight = ~np.isnan(timings.us) / (1 + 25 * regret**2)
    weight /= weight.sum(axis=(1, 2), keepdims=True)

    def loss() -> float:
        estimate = np.log(model.picoseconds(timings) + 1)
        error = (weight * (estimate - log_time) ** 2).sum()
        estimate += barred
        odds = np.exp(np.maximum((estimate.min(axis=(1, 2), keepdims=True) - estimate) / BLUR, -30))
        lost = (odds * penalty).sum(axis=(1, 2)) / odds.sum(axis=(1, 2))
        return float(lost.sum() + TIME_WEIGHT * error) / len(lost)

    return loss


def fit(model: Model, sweeps: list[Timings]) -> None:
    """Set the model's constants to those that choose best on the sweeps."""
    losses = [loss_on(model, timings) for timings in sweeps if len(timings.shapes) > 0]

    def loss_at(log_scale: Floats) -> float:
        values = np.rint(START * np.exp(log_scale)).clip(1, 1e9).astype(int).tolist()
        model.values.update(zip(CONSTANTS, values, strict=True))
        return sum(loss() for loss in losses)

    best = np.zeros(len(START))
    for step in (0.4, 0.15):
        simplex = best + step * np.eye(len(best) + 1, len(best), -1)
        options = {"initial_simplex": simplex, "adaptive": True, "maxfev": 400}
        best = scipy.optimize.minimize(loss_at, best, method="Nelder-Mead", options=options).x
    loss_at(best)


def cross_validate(model: Model, sweeps: list[Timings], folds: int) -> list[Floats]:
    """The shares of each shape under constants that were fitted without its (N, K) weight."""
    weights = sorted({(n, k) for timings in sweeps for _, n, k in timings.shapes.tolist()})
    if not 2 <= folds <= len(weights):
        raise ValueError(f"--folds must be from 2 to the number of weights, {len(weights)}")
    fold_of = [
        np.array([weights.index((n, k)) % folds for _, n, k in timings.shapes.tolist()])
        for timings in sweeps
    ]
    shares = [model.shares(timings) for timings in sweeps]
    for fold in range(folds):
        fit(model, [t.select(f != fold) for t, f in zip(sweeps, fold_of, strict=True)])
        for timings, of, result in zip(sweeps, fold_of, shares, strict=True):
            result[of == fold] = model.shares(timings.select(of == fold))
    return shares


def report(title: str, sweeps: list[Timings], shares: list[Floats]) -> bool:
    """Print the figures, and return whether they all reach their targets."""
    print(f"{title:<24}shapes    mean   tenth   worst  of four")
    reached = True
    for timings, share in zip(sweeps, shares, strict=True):
        first, of_four = share[:, 0], share.max(axis=1)
        row = geometric_mean(first), np.quantile(first, 0.1), first.min(), geometric_mean(of_four)
        good = bool(np.all(np.array(row) >= TARGETS[timings.type]))
        figures = "".join(f"{figure:8.3f}" for figure in row)
        print(f"  {timings.type:<22}{len(first):6}{figures}{'' if good else '  below target'}")
        reached &= good
    return reached


def setting(text: str) -> tuple[str, int]:
    name, value = text.split("=")
    if name not in FIELDS or not 0 <= int(value) < 2**63:
        raise argparse.ArgumentTypeError(f"needs a count for one of {', '.join(FIELDS)}")
    return name, int(value)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="the shared library built from model.cpp")
    parser.add_argument("--device", required=True, help="a preset, such as h100 or sm_89")
    parser.add_argument("--bf16", type=Path, help="timings, plain or compressed")
    parser.add_argument("--fp8", type=Path, help="timings, plain or compressed")
    parser.add_argument("--set", type=setting, nargs="+", default=[], metavar="FIELD=VALUE")
    parser.add_argument("--fit", action="store_true", help="fit and print the constants")
    parser.add_argument("--folds", type=int, help="cross-validate, leaving out whole weights")
    parser.add_argument("--check", action="store_true", help="fail if a target is missed")
    args = parser.parse_args()
    if not (args.bf16 or args.fp8):
        parser.error("give --bf16 or --fp8")

    try:
        model = Model(args.library, args.device)
        model.values.update(args.set)
        sweeps = [read_timings(path, name) for name in TARGETS if (path := getattr(args, name))]
        reached = report("given constants", sweeps, [model.shares(t) for t in sweeps])
        if args.folds is not None:
            reached &= report("cross-validated", sweeps, cross_validate(model, sweeps, args.folds))
        if args.fit:
            fit(model, sweeps)
            reached &= report("fitted constants", sweeps, [model.shares(t) for t in sweeps])
            print(*(f"constants.{name} = {model.values[name]};" for name in CONSTANTS), sep="\n")
    except (OSError, ValueError) as error:
        parser.error(str(error))
    return 1 if args.check and not reached else 0


if __name__ == "__main__":
    sys.exit(main())
