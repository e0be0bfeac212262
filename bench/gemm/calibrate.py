"""Fit the GEMM cost model to timings of your own kernels.

The program compiles the library's model, and scores its shipped constants. It then cross-validates
a fit by whole weights, fits all the timings, and prints the score to expect and the code to paste.
A choice's share is the best time of its shape divided by its own time.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import numpy as np
import scipy.optimize
from model import FIELDS, Model, geometric_mean, load_library
from timings import SCHEDULE, SCHEDULES, TILE_K, Floats, Timings, read_timings

# A fit starts from round guesses. The shipped constants have seen every fold, so they would leak.
SCHEDULE_START = {
    "launch_ns": 1000,
    "latency_ns": 1000,
    "barrier_ns": 50,
    "load_gb_per_s": 150,
    "cache_gb_per_s": 100,
    "contention_percent": 70,
    "slice_ns": 200,
    "lock_ns": 1000,
}
START = {
    "constants": {
        "latency_ns": 500,
        "load_gb_per_s": 100,
        "cache_gb_per_s": 100,
        "hot_row_gb_per_s": 1000,
        "row_overhead_bytes": 20,
        "short_tile_percent": 300,
        "short_tile_wait_ps": 30,
        "stall_percent": 30,
        "contention_percent": 70,
        "slice_ns": 200,
    },
    "multistage": SCHEDULE_START | {"matrix_percent": 150, "b_load_percent": 100},
    "specialized": SCHEDULE_START | {"padding_row_ps": 50, "merged_groups": 8},
}
BLUR = 0.015  # In a fit, choices whose estimates are this close share the pick.
TIME_WEIGHT = 0.3  # The error in time has this weight, which keeps the constants physical.
MOST_FOLDS = 24
FIGURES = ("mean", "tenth", "worst", "of four")
TARGETS = {"bf16": (0.97, 0.91, 0.75, 0.99), "fp8": (0.95, 0, 0, 0)}  # For --check.


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def loss_on(model: Model, timings: Timings) -> Callable[[], float]:
    """Give a smooth form of the lost share, plus the error in the times of the better choices."""
    regret = -np.log(timings.shares())
    penalty = regret + 2 * regret**2
    steps = -(-timings.shapes[:, 2, None, None] // timings.kernels[:, :, TILE_K, None])
    empty_slice = (timings.splits - 1) * -(-steps // timings.splits) >= steps
    barred = np.where(empty_slice, 100.0, 0.0)
    log_time = np.log(np.nan_to_num(timings.us, nan=1) * 1e6)
    can_run = model.picoseconds(timings) < 2.0**62
    weight = (can_run & ~np.isnan(timings.us)) / (1 + 25 * regret**2)
    weight /= weight.sum(axis=(1, 2), keepdims=True)

    def loss() -> float:
        estimate = np.log(model.picoseconds(timings) + 1)
        error = (weight * (estimate - log_time) ** 2).sum()
        estimate += barred
        odds = np.exp(np.maximum((estimate.min(axis=(1, 2), keepdims=True) - estimate) / BLUR, -30))
        lost = (odds * penalty).sum(axis=(1, 2)) / odds.sum(axis=(1, 2))
        return float(lost.sum() + TIME_WEIGHT * error) / len(lost)

    return loss


def free_constants(model: Model, sweeps: list[Timings], pinned: set[str]) -> dict[str, int]:
    """Give the first guess of each constant that is not pinned and that an estimate uses."""
    guesses = {
        f"{family}.{name}": guess
        for family, constants in START.items()
        for name, guess in constants.items()
        if f"{family}.{name}" not in pinned
    }
    given = model.values

    def estimates(changed: dict[str, int]) -> list[bytes]:
        model.values = given | guesses | changed
        return [model.picoseconds(timings).tobytes() for timings in sweeps]

    usual = estimates({})
    free = {name: guess for name, guess in guesses.items() if estimates({name: 2 * guess}) != usual}
    model.values = given
    return free


def fit(model: Model, sweeps: list[Timings], guesses: dict[str, int]) -> None:
    """Set the constants in `guesses` to those that choose best on the sweeps."""
    losses = [loss_on(model, timings) for timings in sweeps if len(timings.shapes) > 0]
    start = np.array(list(guesses.values()))

    def loss_at(log_scale: Floats) -> float:
        values = np.rint(start * np.exp(log_scale)).clip(1, 1e9).astype(int).tolist()
        model.values.update(zip(guesses, values, strict=True))
        return sum(loss() for loss in losses)

    best = np.zeros(len(start))
    for step in (0.4, 0.15):
        simplex = best + step * np.eye(len(best) + 1, len(best), -1)
        options = {"initial_simplex": simplex, "adaptive": True, "maxfev": 40 * len(best)}
        best = scipy.optimize.minimize(loss_at, best, method="Nelder-Mead", options=options).x
    loss_at(best)


def weights_of(sweeps: list[Timings]) -> list[tuple[int, int]]:
    return sorted({(n, k) for timings in sweeps for _, n, k in timings.shapes.tolist()})


def cross_validate(
    model: Model, sweeps: list[Timings], guesses: dict[str, int], folds: int
) -> list[Floats]:
    """Give the shares of each shape under constants that were fitted without its (N, K) weight."""
    weights = weights_of(sweeps)
    fold_of = [
        np.array([weights.index((n, k)) % folds for _, n, k in timings.shapes.tolist()])
        for timings in sweeps
    ]
    shares = [model.shares(timings) for timings in sweeps]
    for fold in range(folds):
        progress(f"Cross-validating: fold {fold + 1} of {folds}")
        fit(model, [t.select(f != fold) for t, f in zip(sweeps, fold_of, strict=True)], guesses)
        for timings, of, result in zip(sweeps, fold_of, shares, strict=True):
            result[of == fold] = model.shares(timings.select(of == fold))
    return shares


def report(
    title: str, sweeps: list[Timings], shares: list[Floats], least: dict[str, list[float]]
) -> bool:
    """Print the figures, and return whether they all reach the `least` for their type."""
    print(f"{title:<34}kernels  shapes" + "".join(f"{name:>8}" for name in FIGURES))
    reached = True
    for timings, share in zip(sweeps, shares, strict=True):
        first, of_four = share[:, 0], share.max(axis=1)
        row = geometric_mean(first), np.quantile(first, 0.1), first.min(), geometric_mean(of_four)
        good = all(
            figure >= target for figure, target in zip(row, least[timings.type], strict=False)
        )
        figures = "".join(f"{figure:8.3f}" for figure in row) + ("" if good else "  below target")
        print(f"  {timings.name:<32}{len(timings.ids):7}{len(first):8}{figures}", flush=True)
        reached &= good
    return reached


def setting(text: str) -> tuple[str, int]:
    """Read FIELD=VALUE. The fields of the rates and of `constants` need no prefix."""
    name, _, value = text.partition("=")
    paths = [path for path in FIELDS if path in (name, f"rates.{name}", f"constants.{name}")]
    if not paths or not value.isdecimal() or int(value) >= 2**63:
        raise argparse.ArgumentTypeError(
            f"'{text}' must give a count to one of {', '.join(FIELDS)}"
        )
    return paths[0], int(value)


def calibrate(args: argparse.Namespace) -> bool:
    """Do what the arguments ask, and return whether the checked figures reach their targets."""
    files = [(path, name) for name in ("bf16", "fp8") for path in getattr(args, name)]
    sweeps = [each for path, name in files for each in read_timings(path, name).by_kind()]
    weights = len(weights_of(sweeps))
    if args.folds is not None and not 2 <= args.folds <= weights:
        raise ValueError(f"--folds must be from 2 to the number of weights, {weights}")
    if args.library is None:
        progress("Compiling the library's model")
    for timings in sweeps:  # A misspelt column shows here.
        kinds = Counter(SCHEDULES[kind] for kind in timings.kernels[0, :, SCHEDULE])
        progress(
            f"{timings.name} has {', '.join(f'{n} {kind}' for kind, n in kinds.items())} kernels"
        )
    model = Model(load_library(args.library), args.device)
    shipped = dict(model.values)
    if args.device == "h200":  # No call can tell an H200 from an H100, so its rates are printed.
        shipped = Model(model.library, "h100").values
    if "rates.cores" in dict(args.set) and args.device in ("h100", "h200"):
        raise ValueError(f"the preset {args.device} has its own cores; use --device sm_90")
    model.values.update(args.set)
    least = {name: args.least or list(TARGETS[name]) * args.check for name in TARGETS}
    given = [model.shares(timings, has_options=not args.no_options) for timings in sweeps]
    reached = report("no options" if args.no_options else "given constants", sweeps, given, least)
    if args.score:
        return reached

    guesses = free_constants(model, sweeps, {name for name, _ in args.set})
    if not guesses:
        raise ValueError("--set leaves no constant to fit; add --score")
    verdict = "This fit is not cross-validated, so it may not carry over."
    folds = args.folds or min(weights, MOST_FOLDS)
    if folds > 1:
        unseen = cross_validate(model, sweeps, guesses, folds)
        reached &= report(f"cross-validated, {folds} folds", sweeps, unseen, least)
        before, after = (geometric_mean(np.concatenate(each)[:, 0]) for each in (given, unseen))
        verdict = f"Expect a share of {after:.3f} with this code, and {before:.3f} without it."
    progress("Fitting all the timings")
    fit(model, sweeps, guesses)
    reached &= report("fitted constants", sweeps, [model.shares(t) for t in sweeps], least)
    print(f"{verdict}\n\nauto options = dispatchplan::gemm_options(policy.limits());")
    for name, value in model.values.items():
        if name in guesses or value != shipped[name]:
            print(f"options.model.{name} = {value};")
    splits = sorted({split for timings in sweeps for split in timings.splits.tolist()})
    print(f"options.splits = {{{', '.join(map(str, splits))}}};")
    return reached


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """Stop with one line, without the usage that argparse puts before it."""
        self.exit(2, f"{self.prog}: error: {message}\n")


def main() -> int:
    parser = Parser(description=__doc__)
    add = parser.add_argument
    add("library", type=Path, nargs="?", help="a built model.cpp, which saves compiling it")
    add("--device", required=True, help="a preset, such as h100 or sm_89")
    for name in ("bf16", "fp8"):
        text = f"timings with {name} inputs, plain or compressed; repeat it for several files"
        add(f"--{name}", type=Path, action="append", default=[], metavar="CSV", help=text)
    text = "give a rate, or hold a constant, such as cores=128 or multistage.lock_ns=900"
    add(
        "--set",
        type=setting,
        nargs="+",
        action="extend",
        default=[],
        metavar="FIELD=VALUE",
        help=text,
    )
    add("--folds", type=int, help=f"by default one for each weight, up to {MOST_FOLDS}")
    steps = parser.add_mutually_exclusive_group()
    steps.add_argument("--score", action="store_true", help="only score the given constants")
    steps.add_argument("--fit", action="store_true", help="also fit them, which is the default")
    add("--no-options", action="store_true", help="with --score: call choose_gemm without options")
    add("--check", action="store_true", help="fail if a figure is below its target for Triton")
    text = f"fail if a figure is below these, in the order {', '.join(FIGURES)}"
    add("--least", type=float, nargs="+", metavar="SHARE", help=text)
    args = parser.parse_args()
    if not (args.bf16 or args.fp8):
        parser.error("give the timings with --bf16 or --fp8")
    if args.score and args.folds is not None:
        parser.error("--score fits nothing, so it takes no --folds")
    if args.no_options and (args.set or not args.score):
        parser.error("--no-options gives the library no constants; use --score, and no --set")
    if len(args.least or []) > len(FIGURES):
        parser.error(f"--least takes at most {len(FIGURES)} shares")
    try:
        return 0 if calibrate(args) else 1
    except (OSError, ValueError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    sys.exit(main())
