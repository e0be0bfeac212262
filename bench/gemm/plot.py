"""Plot the share of autotuned speed that the cost model and three simpler choosers reach."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from model import Floats, Model, Timings, geometric_mean, read_timings

TIMINGS = Path(__file__).parent / "timings"
PANELS = [
    ("h100", "h100-bf16", "H100, bf16: the shapes of the fit"),
    ("h200", "h200-unseen-bf16", "H200, bf16: another card, other shapes"),
]
FIXED_TILE = (64, 64, 128)


def simple_choosers(timings: Timings, cores: int) -> dict[str, Floats]:
    m, n, k = timings.shapes.T
    tile_m, tile_n = timings.kernels[0, :, 0], timings.kernels[0, :, 1]
    tiles = -(-m[:, None] // tile_m) * -(-n[:, None] // tile_n)
    unsplit = np.ones_like(m)

    # The fewest waves, then the fullest last wave, then the smallest tile.
    area = np.broadcast_to(tile_m * tile_n, tiles.shape)
    by_waves = np.lexsort((area, -tiles, -(-tiles // cores)))[:, 0]

    # Split a long K until the cores are filled.
    fixed = np.flatnonzero((timings.kernels[0, :, :3] == FIXED_TILE).all(axis=1))[0]
    groups = tiles[:, fixed]
    fill = np.select([2 * groups <= cores, 3 * groups <= 2 * cores], [cores // groups, 3], 1)
    fill = np.where(k >= 2048, np.minimum(fill, 8), 1)
    return {
        "wave rule": timings.shares_of(by_waves, unsplit),
        "fill rule": timings.shares_of(fixed * unsplit, fill),
        "always 64x64x128": timings.shares_of(fixed * unsplit, unsplit),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="the shared library built from model.cpp")
    parser.add_argument("out", type=Path, help="the image to write")
    args = parser.parse_args()

    figure, panels = plt.subplots(1, 2, figsize=(10, 4.2), sharey=True, layout="constrained")
    for panel, (device, name, title) in zip(panels, PANELS, strict=True):
        model = Model(args.library, device)
        timings = read_timings(TIMINGS / f"{name}.csv.xz", "bf16")
        choosers = {"choose_gemm": model.shares(timings)[:, 0]}
        choosers |= simple_choosers(timings, model.values["cores"])
        for (label, shares), style in zip(choosers.items(), ("-", "--", "-.", ":"), strict=True):
            percent = np.linspace(0, 100, len(shares))
            panel.plot(
                percent, np.sort(shares), style, label=f"{label}: {geometric_mean(shares):.3f}"
            )
        panel.set(
            title=title, xlabel="Shapes, from worst to best (%)", xlim=(0, 100), ylim=(0, 1.02)
        )
        panel.legend(title="Geometric mean", loc="lower right")
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("Share of autotuned speed")
    figure.savefig(args.out, dpi=100)


if __name__ == "__main__":
    main()
