"""The times of GEMM kernels on a list of shapes, and how they are read from a CSV file."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from table import Row, decimal_mark, read_table

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Shape = tuple[int, ...]

# The enumerators of GemmSchedule and GemmSplit, in order.
SCHEDULES = ("unstated", "multistage", "pingpong", "cooperative")
KINDS = ("parallel", "serial", "none")
# The chooser cannot name these ways to split, so their rows count only toward a shape's best time.
UNNAMED_MODES = ("streamk", "auto")
# A row of `Timings.kernels` has some of its fields at these places.
TILE_K, SCHEDULE, KIND = 2, 7, 8

TILE = "tile_m tile_n tile_k stages warps".split()
REQUIRED = ["m", "n", "k", *TILE, "registers", "shared_bytes", "split_k", "us"]
OPTIONAL = "config schedule split_mode can_split swap_ab cluster_m cluster_n".split()


@dataclass(frozen=True)
class Timings:
    """One sweep. A kernel that was timed with both kinds of split is two candidates."""

    name: str
    type: str
    ids: list[str]  # [candidate]
    shapes: Ints  # [shape, (m, n, k)]
    kernels: Ints  # [shape, candidate, the fields that model.cpp reads], from the unsplit rows
    splits: Ints  # [split], rising from 1
    us: Floats  # [shape, candidate, split], and NaN for a split that was not timed
    unnamed_us: Floats  # [shape], the best time in UNNAMED_MODES, or infinity

    def select(self, shapes: NDArray[np.bool_]) -> "Timings":
        return replace(
            self,
            shapes=self.shapes[shapes],
            kernels=self.kernels[shapes],
            us=self.us[shapes],
            unnamed_us=self.unnamed_us[shapes],
        )

    def by_kind(self) -> list["Timings"]:
        """Give a sweep for each kind of split if some kernel has both, as few engines do."""
        if len(set(self.ids)) == len(self.ids):
            return [self]
        sweeps = []
        for kind in KINDS[:2]:
            kept = [
                place
                for place, name in enumerate(self.ids)
                if self.ids.count(name) == 1 or KINDS[self.kernels[0, place, KIND]] == kind
            ]
            sweeps.append(
                replace(
                    self,
                    name=f"{self.name}, {kind}",
                    ids=[self.ids[place] for place in kept],
                    kernels=self.kernels.take(kept, axis=1),
                    us=self.us.take(kept, axis=1),
                )
            )
        return sweeps

    def shares(self) -> Floats:
        """Give the best time over each time. An untimed split counts as its kernel's slowest."""
        us = np.where(np.isnan(self.us), np.nanmax(self.us, axis=2, keepdims=True), self.us)
        return np.asarray(np.minimum(us.min(axis=(1, 2)), self.unnamed_us)[:, None, None] / us)

    def shares_of(self, kernel: Ints, split: Ints) -> Floats:
        """Give the share of one pick for each shape. A split is rounded down to a timed one."""
        place = np.searchsorted(self.splits, split, side="right") - 1
        return self.shares()[np.arange(len(self.shapes)), kernel, place]


def word(row: Row, column: str, words: tuple[str, ...], default: str) -> str:
    """Read one of `words`, so that "Ping-Pong" is pingpong. An empty cell gives `default`."""
    text = row.cells.get(column, "")
    plain = re.sub(r"[\s_-]", "", text.casefold()) or default
    if plain not in words:
        raise row.error(f"{column} is {text!r}, but must be one of {', '.join(words)}")
    return plain


def flag(row: Row, column: str, default: bool) -> bool:
    true, false = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no")
    return word(row, column, true + false, str(int(default))) in true


def description(row: Row) -> tuple[int, ...]:
    """Give what a kernel keeps on all its rows: its tile, schedule, swap and cluster."""
    return (
        *(row.count(column) for column in TILE),
        SCHEDULES.index(word(row, "schedule", SCHEDULES, "unstated")),
        int(flag(row, "swap_ab", False)),
        *(row.count(side) if row.cells.get(side) else 1 for side in ("cluster_m", "cluster_n")),
    )


def kernel_id(row: Row, described: tuple[int, ...]) -> str:
    """Give a row's `config`. A file without that column tells kernels apart by description."""
    if "config" in row.cells:
        if not row.cells["config"]:
            raise row.error("config is empty, but must name the kernel")
        return row.cells["config"]
    m, n, k, stages, warps, schedule, swap_ab, cluster_m, cluster_n = described
    name = f"{m}x{n}x{k} with {stages} stages and {warps} warps"
    name += f", {SCHEDULES[schedule]}" * (schedule != 0) + ", swapped" * swap_ab
    return name + f", cluster {cluster_m}x{cluster_n}" * (cluster_m * cluster_n != 1)


def split_mode(row: Row, split: int) -> str:
    mode = word(row, "split_mode", KINDS + UNNAMED_MODES, "parallel" if split > 1 else "none")
    if split > 1 and (mode == "none" or not flag(row, "can_split", True)):
        cause = "split_mode is none" if mode == "none" else "can_split is 0"
        raise row.error(f"split_k is {split}, but {cause}")
    return mode


def read_timings(path: Path, element_type: str) -> Timings:
    """Read a CSV file, plain or compressed. A fault raises a ValueError that names its line."""
    rows = read_table(path, REQUIRED, OPTIONAL)
    mark = decimal_mark(rows, "us")
    timed: dict[tuple[Shape, str, str, int], tuple[Row, float]] = {}
    kernels: dict[str, tuple[tuple[int, ...], Row]] = {}
    for row in rows:
        described, split = description(row), row.count("split_k")
        name = kernel_id(row, described)
        known, first = kernels.setdefault(name, (described, row))
        if known != described:
            raise row.error(
                f"the kernel {name} has another tile, stages, warps, schedule, swap or cluster "
                f"than on line {first.line}; give each kernel a config of its own"
            )
        key = tuple(map(row.count, "mnk")), name, split_mode(row, split), split
        # Without a split, a row of one kind would silently replace a row of none.
        unsplit = KINDS if split == 1 and key[2] == "none" else KINDS[2:] * (split == 1)
        twins = [key] + [(*key[:2], mode, split) for mode in unsplit if key[2] in KINDS]
        if twin := next((timed[each][0] for each in twins if each in timed), None):
            raise row.error(
                f"this row is a duplicate of line {twin.line}: the same shape and split "
                f"of the kernel {name}; delete one, or name two kernels apart in a column config"
            )
        timed[key] = row, row.time("us", mark)

    modes: dict[str, set[str]] = {name: set() for name in kernels}
    for _, name, mode, _ in timed:
        modes[name].add(mode)
    candidates = []
    for name in sorted(kernels, key=lambda name: (kernels[name][0], name)):
        row = kernels[name][1]
        usual = (
            "none" if "split_mode" in row.cells or not flag(row, "can_split", True) else KINDS[0]
        )
        if modes[name] & set(KINDS):
            kinds = [kind for kind in KINDS[:2] if kind in modes[name]] or [usual]
            candidates += [(name, kind) for kind in kinds]
    if not candidates:
        raise rows[0].error(f"no row has a split_mode of {' or '.join(KINDS)}")

    first_rows = {shape: row for (shape, *_), (row, _) in reversed(timed.items())}
    shapes = sorted(first_rows)
    splits = sorted({1} | {split for _, _, mode, split in timed if mode in KINDS})
    fields = np.zeros((len(shapes), len(candidates), 12), np.int64)
    us = np.full((len(shapes), len(candidates), len(splits)), np.nan)
    for i, j in np.ndindex(us.shape[:2]):
        shape, (name, kind) = shapes[i], candidates[j]
        whole = timed.get((shape, name, kind, 1)) or timed.get((shape, name, "none", 1))
        if whole is None:
            raise first_rows[shape].error(
                f"this shape has no time with a split_k of 1 for the kernel {name}; "
                "if the sweep was interrupted, delete the shape's rows"
            )
        m, n, k, stages, warps, schedule, *layout = kernels[name][0]
        resources = [whole[0].count(column, 0) for column in ("registers", "shared_bytes")]
        fields[i, j] = m, n, k, stages, 32 * warps, *resources, schedule, KINDS.index(kind), *layout
        sliced = (timed.get((shape, name, kind, split), (None, np.nan)) for split in splits[1:])
        us[i, j] = [time for _, time in (whole, *sliced)]

    unnamed = dict.fromkeys(shapes, np.inf)
    for (shape, _, mode, _), (_, time) in timed.items():
        if mode in UNNAMED_MODES:
            unnamed[shape] = min(unnamed[shape], time)
    return Timings(
        path.name.partition(".csv")[0],
        element_type,
        [name for name, _ in candidates],
        np.array(shapes, np.int64),
        fields,
        np.array(splits, np.int64),
        us,
        np.array(list(unnamed.values())),
    )
