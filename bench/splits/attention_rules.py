"""A batch of decode attention, and the rules that choose its keys per split on an H100."""

from dataclasses import astuple, dataclass

from split_timings import Library, Shape

CORES = 132


def ceil_div(n: int, d: int) -> int:
    return (n + d - 1) // d


@dataclass(frozen=True)
class Decode:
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

    @staticmethod
    def of(shape: Shape) -> "Decode":
        heads, kv_heads, dim, tile, threads, registers, shared = shape.facts
        return Decode(heads, kv_heads, dim, tile, threads, registers, shared, shape.lengths)

    def least_split(self, groups: int) -> int:
        """The fewest tiles per split that make at most `groups` groups, or else all the tiles."""
        for tiles in range(1, self.tiles):
            items = sum(ceil_div(keys, tiles * self.key_tile) for keys in self.lengths)
            if items * self.kv_heads <= groups:
                return tiles
        return self.tiles


def slots_of(shape: Decode, library: Library) -> int:
    """The groups that the whole device holds at a time."""
    return CORES * library.resident_groups(shape.threads, shape.registers, shape.shared_bytes)


def planned(shape: Decode, library: Library) -> int:
    """The keys per split of the library's plan_attention."""
    job = Shape("triton", astuple(shape)[:7], shape.lengths)
    return int(library.choose([job], library.shipped)[0, 1])


def flashinfer(shape: Decode, library: Library) -> int:
    """FlashInfer fills the slots once, and splits nothing if the batch alone fills them."""
    slots = slots_of(shape, library)
    is_full = len(shape.lengths) * shape.kv_heads >= slots
    least = ceil_div(128, shape.key_tile)
    tiles = shape.tiles if is_full else max(shape.least_split(slots), least)
    return min(tiles, shape.tiles) * shape.key_tile


def flash_attention(shape: Decode, _library: Library) -> int:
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
