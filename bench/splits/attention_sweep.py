"""Time a Triton split-KV decode attention on an H100, at many sizes of a split.

A group takes one split of one sequence for one KV head, and the groups are launched in batch order.
If any sequence is split, a second kernel merges the fp32 partial results. A figure is the median of
seven replays of a CUDA graph, in shuffled order, divided by the launches in the graph. K and V are
fp16 and cold in the L2 cache. Every result is checked against PyTorch in fp32.
"""

import argparse
import csv
import math
import random
import statistics
import time
from collections.abc import Iterator
from dataclasses import astuple, fields, replace
from itertools import accumulate
from pathlib import Path

import torch
import triton
import triton.language as tl
from attention_rules import CORES, Decode, ceil_div, flash_attention, flashinfer, planned, slots_of
from split_timings import Library

CACHE_ELEMENTS = 1 << 30  # The size of K, and of V, in the largest batch.
WARPS = 4


@triton.jit(do_not_specialize=["kv_heads", "queries", "all_keys", "split_keys", "is_split"])
def decode(  # Triton takes annotations for argument types, so those of tensors are strings.
    q: "tl.tensor",
    k: "tl.tensor",
    v: "tl.tensor",
    out: "tl.tensor",
    parts: "tl.tensor",
    masses: "tl.tensor",
    work: "tl.tensor",
    key_starts: "tl.tensor",
    kv_heads: int,
    queries: int,
    all_keys: int,
    split_keys: int,
    is_split: int,
    DIM: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    group = tl.program_id(0)
    head = group % kv_heads
    entry = work + group // kv_heads * 2
    sequence = tl.load(entry)
    start = tl.load(key_starts + sequence) + tl.load(entry + 1) * split_keys
    length = tl.minimum(tl.load(key_starts + sequence + 1) - start, split_keys)

    # The queries that share a KV head are padded to the 16 rows of a matrix instruction.
    row, key, column = tl.arange(0, 16), tl.arange(0, TILE), tl.arange(0, DIM)[None, :]
    is_query = row < queries
    own = ((sequence * kv_heads + head) * queries + row)[:, None] * DIM + column
    query = tl.load(q + own, is_query[:, None], 0.0)
    origin = (head * all_keys + start).to(tl.int64) * DIM
    cell = key[:, None] * DIM + column

    top = tl.full((16,), float("-inf"), tl.float32)
    mass = tl.zeros((16,), tl.float32)
    result = tl.zeros((16, DIM), tl.float32)
    for at in range(0, length, TILE):
        is_key = key < length - at
        k_tile = tl.load(k + origin + at * DIM + cell, is_key[:, None], 0.0)
        v_tile = tl.load(v + origin + at * DIM + cell, is_key[:, None], 0.0)
        logits = tl.dot(query, tl.trans(k_tile)) * (DIM**-0.5 / 0.6931471805599453)
        logits = tl.where(is_key[None, :], logits, float("-inf"))
        higher = tl.maximum(top, tl.max(logits, 1))
        odds = tl.exp2(logits - higher[:, None])
        fade = tl.exp2(top - higher)
        mass = mass * fade + tl.sum(odds, 1)
        result = tl.dot(odds.to(tl.float16), v_tile, result * fade[:, None])
        top = higher
    result /= mass[:, None]

    if is_split != 0:
        part = group * queries + row
        tl.store(parts + part[:, None] * DIM + column, result, is_query[:, None])
        tl.store(masses + part, top + tl.log2(mass), is_query)
    else:
        tl.store(out + own, result.to(tl.float16), is_query[:, None])


@triton.jit(do_not_specialize=["heads"])
def merge(
    out: "tl.tensor",
    parts: "tl.tensor",
    masses: "tl.tensor",
    item_starts: "tl.tensor",
    heads: int,
    DIM: tl.constexpr,
) -> None:
    group, column = tl.program_id(0), tl.arange(0, DIM)
    start = tl.load(item_starts + group // heads)
    stop = tl.load(item_starts + group // heads + 1)
    top, mass = float("-inf"), 0.0
    result = tl.zeros((DIM,), tl.float32)
    for at in range(start, stop, 32):
        item = at + tl.arange(0, 32)
        part = item * heads + group % heads
        logs = tl.load(masses + part, item < stop, float("-inf"))
        values = tl.load(parts + part[:, None] * DIM + column[None, :], (item < stop)[:, None], 0.0)
        higher = tl.maximum(top, tl.max(logs, 0))
        odds = tl.exp2(logs - higher)
        fade = tl.exp2(top - higher)
        mass = mass * fade + tl.sum(odds, 0)
        result = result * fade + tl.sum(odds[:, None] * values, 0)
        top = higher
    tl.store(out + group * DIM + column, (result / mass).to(tl.float16))


def draw_shapes(rng: random.Random, layouts: list[str], count: int) -> Iterator[Decode]:
    """Give `count` batches a layout. Of five, one has mixed lengths and one has an outlier."""

    def draw(low: int, high: int, round_odds: float = 1 / 3) -> int:
        exponent = rng.uniform(math.log2(low), math.log2(high))
        return round(math.exp2(round(exponent) if rng.random() < round_odds else exponent))

    def draw_lengths(kind: int) -> list[int]:
        if kind < 3:
            return [draw(256, 131072)] * draw(1, 256)
        longest = draw(1024 if kind == 3 else 4096, 131072)
        rest = longest if kind == 3 else draw(512, min(longest // 4, 4096), 0)
        lengths = [draw(256, rest, 0) for _ in range(draw(2, 256) - 1)]
        lengths.insert(rng.randint(0, len(lengths)), longest)
        return lengths

    seen = set()
    for i in range(count):
        for layout in layouts:
            heads, kv_heads, dim = map(int, layout.split("/"))
            if heads % kv_heads or heads // kv_heads > 16 or dim not in (64, 128, 256):
                raise ValueError(f"{layout}: the kernel takes 1 to 16 queries of 64, 128 or 256")
            while True:
                lengths = tuple(draw_lengths(i % 5))
                shape = Decode(heads, kv_heads, dim, min(128, 16384 // dim), 0, 0, 0, lengths)
                if sum(lengths) * kv_heads * dim <= CACHE_ELEMENTS and shape not in seen:
                    break
            seen.add(shape)
            yield shape


def sizes_to_time(shape: Decode, library: Library) -> list[int]:
    """A geometric ladder, even splits, both sides of each early wave's end, and every rule's."""
    tiles = {round(1.3**power) for power in range(30)}
    tiles = {n for n in tiles if n * 256 >= shape.tiles}
    tiles |= {ceil_div(shape.tiles, count) for count in range(1, 7)}
    for wave in (CORES, slots_of(shape, library)):
        for waves in (1, 2, 3):
            edge = shape.least_split(waves * wave)
            tiles |= {edge, max(edge - 1, 1)}
    picks = {rule(shape, library) for rule in (planned, flashinfer, flash_attention)}
    return sorted({min(n, shape.tiles) * shape.key_tile for n in tiles} | picks)


def table(values: list[int]) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.int32, device="cuda")


class Job:
    """The tensors of one batch. Successive launches read different copies of K and V."""

    def __init__(self, shape: Decode, cache: torch.Tensor, stages: int) -> None:
        self.shape, self.stages = shape, stages
        size = (shape.kv_heads, sum(shape.lengths), shape.head_dim)
        fitting = CACHE_ELEMENTS // math.prod(size)
        self.launches = min(max(fitting, 4), 32)
        self.kv = cache[:, : min(fitting, 32) * math.prod(size)].view(2, -1, *size)
        self.key_starts = table([0, *accumulate(shape.lengths)])
        size = (len(shape.lengths), shape.heads, shape.head_dim)
        self.q = torch.randn(size, dtype=torch.float16, device="cuda")
        self.out = torch.empty_like(self.q)
        self.expected = torch.empty_like(self.q, dtype=torch.float32)
        for i, kv in enumerate(self.kv[:, 0].split(shape.lengths, dim=2)):
            k, v = kv.float()
            q = self.q[i].float().unflatten(0, (shape.kv_heads, -1)) / math.sqrt(shape.head_dim)
            self.expected[i] = (torch.softmax(q @ k.mT, -1) @ v).flatten(0, 1)
        self.held: list[torch.Tensor] = []  # A graph does not keep its tensors alive.

    def launch(self, keys: int, graph: torch.cuda.CUDAGraph | None) -> Decode:
        """Record the launches in `graph`, or run them. Give the shape with its kernel's needs."""
        shape, dim = self.shape, self.shape.head_dim
        counts = [ceil_div(length, keys) for length in shape.lengths]
        work = table([n for i, count in enumerate(counts) for j in range(count) for n in (i, j)])
        item_starts = table([0, *accumulate(counts)])
        masses = torch.full((sum(counts) * shape.heads,), math.nan, device="cuda")
        parts = masses.repeat(dim)
        self.held += [work, item_starts, masses, parts]
        is_split = max(counts) > 1
        if graph is not None:
            graph.capture_begin()
        for left in range(self.launches - 1, -1, -1):  # The last launch reads the first copy.
            k, v = self.kv[:, left % self.kv.shape[1]]
            kernel = decode[(sum(counts) * shape.kv_heads,)](
                *(self.q, k, v, self.out, parts, masses, work, self.key_starts, shape.kv_heads),
                *(shape.heads // shape.kv_heads, k.shape[1], keys, int(is_split)),
                *(dim, shape.key_tile),
                num_warps=WARPS,
                num_stages=self.stages,
            )
            if is_split:
                groups = len(counts) * shape.heads
                merge[(groups,)](self.out, parts, masses, item_starts, shape.heads, dim)
        if graph is not None:
            graph.capture_end()
        shared = kernel.metadata.shared
        return replace(shape, threads=32 * WARPS, registers=kernel.n_regs, shared_bytes=shared)

    def checked_graph(self, keys: int) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        self.launch(keys, graph)
        self.out.fill_(math.nan)
        graph.replay()
        errors = (self.out - self.expected).norm(dim=2) / self.expected.norm(dim=2)
        if not errors.max() < 0.003:
            raise RuntimeError(f"{self.shape} is wrong at {keys} keys per split")
        return graph


def time_graphs(graphs: dict[int, torch.cuda.CUDAGraph], launches: int) -> dict[int, float]:
    """The microseconds of one launch in each graph."""
    evictor = torch.zeros(1 << 27, device="cuda")
    events = []
    for _ in range(7):
        for keys in random.sample(list(graphs), len(graphs)):
            before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            evictor.sum()  # A read empties the cache and leaves no dirty lines.
            before.record()
            graphs[keys].replay()
            after.record()
            events.append((keys, before, after))
    torch.cuda.synchronize()
    ms = {n: [a.elapsed_time(b) for keys, a, b in events if keys == n] for n in graphs}
    return {n: round(statistics.median(ms[n]) * 1000 / launches, 2) for n in graphs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="the shared library built from split_rule.cpp")
    parser.add_argument("out", type=Path, help="the CSV file to write")
    parser.add_argument("--layouts", nargs="+", required=True, metavar="HEADS/KV_HEADS/HEAD_DIM")
    parser.add_argument("--shapes", type=int, default=20, help="batches for each layout")
    parser.add_argument("--stages", type=int, default=3, help="the kernel's pipeline stages")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--seconds", type=float, default=math.inf, help="stop after this time")
    args = parser.parse_args()
    library, deadline = Library(args.library), time.monotonic() + args.seconds
    shapes = list(draw_shapes(random.Random(args.seed), args.layouts, args.shapes))

    torch.cuda.set_stream(torch.cuda.Stream())  # A graph cannot record the default stream.
    cache = torch.randn(2, CACHE_ELEMENTS, dtype=torch.float16, device="cuda")
    with args.out.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*(f.name for f in fields(Decode)), "keys_per_split", "us", "us_again"])
        for done, drawn in enumerate(shapes):
            if time.monotonic() > deadline:
                print(f"The time ran out after {done} of {len(shapes)} shapes.")
                break
            job = Job(drawn, cache, args.stages)
            shape = job.launch(drawn.key_tile, None)  # Both kernels compile outside a graph.
            graphs = {keys: job.checked_graph(keys) for keys in sizes_to_time(shape, library)}
            us = time_graphs(graphs, job.launches)
            close = {keys: graphs[keys] for keys in us if us[keys] < 1.1 * min(us.values())}
            again = time_graphs(close, job.launches)
            facts = (*astuple(shape)[:7], " ".join(map(str, shape.lengths)))
            writer.writerows((*facts, keys, us[keys], again.get(keys)) for keys in us)
    print(f"Timed on {torch.cuda.get_device_name()} with Triton {triton.__version__}.")


if __name__ == "__main__":
    main()
