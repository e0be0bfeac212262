"""Plot the share of autotuned speed that the cost model and simpler choosers reach."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from calibrate import cross_validate, free_constants, weights_of
from model import Model, geometric_mean, load_library
from timings import KIND, KINDS, Floats, Timings, read_timings

TIMINGS = Path(__file__).parent / "timings"
# Each panel has its device, its file and its title. Of two kinds of split, it shows the parallel.
PANELS = [
    ("h100", "h100-bf16", "Triton, H100: the shapes of the fit"),
    ("h200", "h200-unseen-bf16", "Triton, H200: another card, other shapes"),
    ("h100", "h100-cutlass-sm90", "CUTLASS sm90, H100: cross-validated"),
    ("h100", "h100-cutlass-sm80", "CUTLASS sm80, parallel splits, H100: cross-validated"),
]
STYLES = {
    "choose_gemm": "C0-",
    "wave rule": "C1--",
    "fill rule": "C2-.",
    "best fixed kernel": "C3:",
}


def simple_choosers(timings: Timings, cores: int) -> dict[str, Floats]:
    m, n, k = timings.shapes.T
    tile_m, tile_n = timings.kernels[0, :, 0], timings.kernels[0, :, 1]
    tiles = -(-m[:, None] // tile_m) * -(-n[:, None] // tile_n)
    unsplit = np.ones_like(m)

    # The fewest waves, then the fullest last wave, then the smallest tile.
    area = np.broadcast_to(tile_m * tile_n, tiles.shape)
    by_waves = np.lexsort((area, -tiles, -(-tiles // cores)))[:, 0]

    # Keep the kernel that is best on average, and split a long K until the cores are filled.
    fixed = np.log(timings.shares()[:, :, 0]).mean(axis=0).argmax()
    groups = tiles[:, fixed]
    fill = np.select([2 * groups <= cores, 3 * groups <= 2 * cores], [cores // groups, 3], 1)
    fill = np.where(k >= 2048, np.minimum(fill, 8), 1)
    choosers = {"wave rule": timings.shares_of(by_waves, unsplit)}
    if KINDS[timings.kernels[0, fixed, KIND]] != "none":
        choosers["fill rule"] = timings.shares_of(fixed * unsplit, fill)
    return choosers | {"best fixed kernel": timings.shares_of(fixed * unsplit, unsplit)}


def draw(built: Path | None, out: Path) -> None:
    library = load_library(built)
    figure, panels = plt.subplots(2, 2, figsize=(10, 7.6), sharey=True, layout="constrained")
    for panel, (device, name, title) in zip(panels.flat, PANELS, strict=True):
        model = Model(library, device)
        sweeps = read_timings(TIMINGS / f"{name}.csv.xz", "bf16").by_kind()
        timings = sweeps[0]
        ranked = model.shares(timings)
        if title.endswith("cross-validated"):
            guesses = free_constants(model, sweeps, set())
            ranked = cross_validate(model, sweeps, guesses, len(weights_of(sweeps)))[0]
        choosers = {"choose_gemm": ranked[:, 0]}
        choosers |= simple_choosers(timings, model.values["rates.cores"])
        for label, shares in choosers.items():
            percent = np.linspace(0, 100, len(shares))
            legend = f"{label}: {geometric_mean(shares):.3f}"
            panel.plot(percent, np.sort(shares), STYLES[label], label=legend)
        panel.set(
            title=title, xlabel="Shapes, from worst to best (%)", xlim=(0, 100), ylim=(0, 1.02)
        )
        panel.legend(title="Geometric mean", loc="lower right")
        panel.grid(alpha=0.3)
    figure.supylabel("Share of autotuned speed, in bf16")
    figure.savefig(out, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, nargs="?", help="a built model.cpp")
    parser.add_argument("out", type=Path, help="the image to write")
    args = parser.parse_args()
    try:
        draw(args.library, args.out)
    except (OSError, ValueError) as error:
        parser.exit(2, f"{parser.prog}: error: {error}\n")


if __name__ == "__main__":
    main()
