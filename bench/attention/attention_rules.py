"""A batch of decode attention, and the rules that choose its keys per split on an H100."""

import ctypes
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path

CORES = 132


def ceil_div(n: int, d: int) -> int:
    return (n + d - 1) // d


class Batch(ctypes.Structure):
    _fields_ = [("facts", ctypes.c_uint64 * 8), ("lengths", ctypes.POINTER(ctypes.c_uint64))]


@dataclass(frozen=True)
class Shape:
    """A batch and its compiled kernel. The fields are the first columns of a file of timings."""

    heads: int
    kv_heads: int
    head_dim: int
    key_tile: int
    threads: int
    registers: int
    shared_bytes: int
    lengths: tuple[int, ...]

    @property
    def tiles(self) -> int:
        """The key tiles of the longest sequence."""
        return ceil_div(max(self.lengths), self.key_tile)

    @property
    def tile_bytes(self) -> int:
        """The bytes of K and V in one key tile."""
        return self.key_tile * self.head_dim * 2 * 2

    @cached_property
    def batch(self) -> Batch:
        lengths = (ctypes.c_uint64 * len(self.lengths))(*self.lengths)
        return Batch((*astuple(self)[:7], len(lengths)), lengths)

    def least_split(self, groups: int) -> int:
        """The fewest tiles per split that make at most `groups` groups, or else all the tiles."""
        for tiles in range(1, self.tiles):
            items = sum(ceil_div(keys, tiles * self.key_tile) for keys in self.lengths)
            if items * self.kv_heads <= groups:
                return tiles
        return self.tiles


class Rules:
    """The rules that are compared. Each gives keys per split."""

    def __init__(self, library: Path) -> None:
        self.library = ctypes.CDLL(str(library.resolve()))

    def _call(self, name: str, shape: Shape, *more: object) -> int:
        function = getattr(self.library, name)
        function.restype = ctypes.c_uint64
        if answer := function(ctypes.byref(shape.batch), *more):
            return int(answer)
        raise ValueError(f"the library refuses {shape}")

    def slots(self, shape: Shape) -> int:
        """The groups that the whole device holds at a time."""
        return CORES * self._call("resident_groups", shape)

    def planned(self, shape: Shape) -> int:
        """The choice of the library's plan_attention."""
        return self._call("planned_split", shape)

    def bounded(self, shape: Shape) -> int:
        """The choice for a step within a plan of plan_attention_bound."""
        return self._call("bounded_split", shape)

    def flashinfer(self, shape: Shape) -> int:
        """FlashInfer fills the slots once, and splits nothing if the batch alone fills them."""
        slots = self.slots(shape)
        is_full = len(shape.lengths) * shape.kv_heads >= slots
        least = ceil_div(128, shape.key_tile)
        tiles = shape.tiles if is_full else max(shape.least_split(slots), least)
        return min(tiles, shape.tiles) * shape.key_tile

    def flash_attention(self, shape: Shape) -> int:
        """FlashAttention 2 takes the fewest splits whose waves are 85% as full as the fullest."""
        block = 256 if shape.head_dim <= 64 else 128 if shape.head_dim <= 128 else 64
        blocks = ceil_div(max(shape.lengths), block)
        groups, slots = len(shape.lengths) * shape.kv_heads, 2 * CORES
        most = 1 if groups >= 0.8 * slots else min(blocks, 128)
        fullness: dict[int, float] = {}  # By blocks per split, at the least count that gives them.
        for count in range(1, most + 1):
            waves = ceil_div(groups * count, slots)
            fullness.setdefault(ceil_div(blocks, count), groups * count / (waves * slots))
        enough = 0.85 * max(fullness.values())
        size = max(size for size, full in fullness.items() if full >= enough)
        return min(size * block, shape.tiles * shape.key_tile)
