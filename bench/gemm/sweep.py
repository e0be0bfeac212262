"""Time every tile and split of one plain Triton GEMM over inference shapes.

C[M,N] = A[M,K] @ W[N,K]^T from bf16 or fp8 inputs, with fp32 accumulation and bf16 output.
A split writes fp32 partial results to a workspace and sums them in a second kernel, so it is
deterministic. Weights rotate through copies that together exceed the L2 cache (at most 64, so
the very smallest stay cached). Each figure is the best of three CUDA-graph replays, divided by
the launches in the graph. Every result is checked against a product in fp32.
"""

import argparse
import csv
import functools
import itertools
import multiprocessing
import random
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
import triton
import triton.language as tl


class Tile(NamedTuple):
    m: int
    n: int
    k: int
    stages: int
    warps: int


# fmt: off
TILES = [Tile(*tile) for tile in [
    (16, 32, 128, 4, 2), (16, 32, 256, 4, 2), (16, 64, 128, 4, 4), (16, 64, 256, 3, 4),
    (16, 128, 128, 4, 4), (16, 256, 64, 4, 4), (32, 32, 128, 4, 4), (32, 64, 128, 4, 4),
    (32, 128, 64, 4, 4), (32, 128, 128, 4, 4), (64, 32, 128, 5, 4), (64, 64, 64, 4, 4),
    (64, 64, 128, 4, 4), (64, 128, 64, 4, 4), (64, 128, 128, 4, 4), (64, 256, 64, 4, 8),
    (128, 32, 128, 4, 4), (128, 64, 64, 4, 4), (128, 64, 128, 4, 4), (128, 128, 32, 4, 4),
    (128, 128, 64, 3, 4), (128, 128, 64, 5, 8), (128, 256, 64, 3, 8), (128, 256, 64, 4, 8),
    (256, 64, 64, 4, 8), (256, 128, 64, 4, 8),
]]
WEIGHTS = [  # N and K of linear layers in open models
    (6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336), (10240, 8192), (8192, 28672),
    (1280, 8192), (8192, 1024), (4608, 3584), (3584, 18944), (2048, 2048), (12288, 2048),
    (2048, 512), (1024, 2048), (7168, 2048), (576, 7168), (256, 7168), (2304, 768),
    (768, 3072), (5120, 2880), (2880, 4096), (32000, 4096), (5120, 13824), (1536, 8960),
]
ROWS = [
    1, 4, 8, 16, 24, 32, 48, 64, 96, 128, 160, 200, 256, 333, 384, 512, 640, 777, 1024, 1500,
    2048, 3000, 4096,
]
COLUMNS = [
    "m", "n", "k", "tile_m", "tile_n", "tile_k", "stages", "warps", "registers", "shared_bytes",
    "split_k", "us", "us_again", "cublas_us",
]
# fmt: on
SPLITS = (1, 2, 3, 4, 6, 8, 16)
MOST_SPLIT_GROUPS = 2112
DTYPES = {"bf16": torch.bfloat16, "fp8": torch.float8_e4m3fn}


@triton.jit(do_not_specialize=["M", "steps"])
def gemm(
    A: tl.tensor,
    W: tl.tensor,
    C: tl.tensor,
    M: tl.tensor,
    N: tl.tensor,
    K: tl.tensor,
    steps: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    pid, part = tl.program_id(0), tl.program_id(1)
    tiles_m, tiles_n = tl.cdiv(M, BM), tl.cdiv(N, BN)
    first = pid // (8 * tiles_n) * 8
    band = tl.minimum(tiles_m - first, 8)
    local = pid % (8 * tiles_n)
    rows = (first + local % band) * BM + tl.arange(0, BM)
    cols = (local // band) * BN + tl.arange(0, BN)
    k0 = part * steps * BK
    ks = k0 + tl.arange(0, BK)
    a = A + (rows % M)[:, None] * K + ks[None, :]
    w = W + (cols % N)[None, :] * K + ks[:, None]
    acc = tl.zeros((BM, BN), tl.float32)
    for i in range(0, tl.minimum(steps, tl.cdiv(K - k0, BK))):
        live = ks < K - i * BK
        acc = tl.dot(tl.load(a, live[None, :], 0.0), tl.load(w, live[:, None], 0.0), acc)
        a += BK
        w += BK
    c = C + (part * M + rows[:, None]) * N + cols[None, :]
    tl.store(c, acc.to(C.dtype.element_ty), (rows[:, None] < M) & (cols[None, :] < N))


@triton.jit(do_not_specialize=["parts"])
def sum_parts(P: tl.tensor, C: tl.tensor, total: tl.tensor, parts: tl.tensor) -> None:
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    acc = tl.zeros((1024,), tl.float32)
    for p in range(parts):
        acc += tl.load(P + p * total + at, at < total, 0.0)
    tl.store(C + at, acc.to(tl.bfloat16), at < total)


def launch(
    a: torch.Tensor, c: torch.Tensor, scratch: torch.Tensor, tile: Tile, split: int, w: torch.Tensor
) -> "triton.compiler.CompiledKernel":
    """Compute c = a @ w.T, and return the compiled GEMM kernel."""
    (m, k), n = a.shape, w.shape[0]
    steps = triton.cdiv(triton.cdiv(k, tile.k), split)
    grid = (triton.cdiv(m, tile.m) * triton.cdiv(n, tile.n), split)
    out = c if split == 1 else scratch
    kernel = gemm[grid](
        a, w, out, m, n, k, steps, *tile[:3], num_stages=tile.stages, num_warps=tile.warps
    )
    if split > 1:
        sum_parts[(triton.cdiv(m * n, 1024),)](scratch, c, m * n, split)
    return kernel


def compile_tile(dtype: torch.dtype, tile: Tile) -> bool:
    """Put both forms of a kernel in Triton's cache on disk. Return whether the card runs them."""
    a, w, c = (torch.randn(256, 1024, device="cuda").to(t) for t in (dtype, dtype, torch.bfloat16))
    try:
        for split in (1, 2):
            launch(a, c, torch.empty(1 << 20, device="cuda"), tile, split, w)
    except triton.OutOfResources:
        return False
    return True


def microseconds(
    call: Callable[[torch.Tensor], object], copies: list[torch.Tensor], launches: int
) -> float:
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    for i in range(launches):
        call(copies[i % len(copies)])
    graph.capture_end()
    marks = [torch.cuda.Event(enable_timing=True) for _ in range(4)]
    graph.replay()
    marks[0].record()
    for mark in marks[1:]:
        graph.replay()
        mark.record()
    marks[-1].synchronize()
    return min(float(s.elapsed_time(e)) for s, e in itertools.pairwise(marks)) * 1000 / launches


def candidates(m: int, n: int, k: int, tiles: list[Tile]) -> Iterator[tuple[Tile, int]]:
    """Every tile and split, less splits that leave a slice empty or make too many groups."""
    for tile in tiles:
        groups, steps = triton.cdiv(m, tile.m) * triton.cdiv(n, tile.n), triton.cdiv(k, tile.k)
        for split in SPLITS:
            empty_slice = (split - 1) * triton.cdiv(steps, split) >= steps
            if split == 1 or not (empty_slice or groups * split > MOST_SPLIT_GROUPS):
                yield tile, split


def time_shape(
    m: int, n: int, k: int, tiles: list[Tile], dtype: torch.dtype, scratch: torch.Tensor
) -> Iterator[list[object]]:
    """One row of COLUMNS for each candidate."""
    a = torch.randn(m, k, device="cuda").to(dtype)
    count = min(64, triton.cdiv(120_000_000, dtype.itemsize * n * k))
    copies = [torch.randn(n, k, device="cuda").to(dtype) for _ in range(count)]
    c = torch.empty(m, n, device="cuda", dtype=torch.bfloat16)
    want = a.float() @ copies[0].float().T
    ideal_us = max(2 * m * n * k / 6e8, 2 * n * k / 3e6)
    launches = max(count, min(8, int(400 / ideal_us)))
    cublas = float("nan")
    if dtype == torch.bfloat16:
        torch.matmul(a, copies[0].T, out=c)
        cublas = microseconds(lambda w: torch.matmul(a, w.T, out=c), copies, launches)
    found = []
    for tile, split in candidates(m, n, k, tiles):
        call = functools.partial(launch, a, c, scratch, tile, split)
        c.fill_(float("nan"))
        kernel = call(copies[0])
        error = ((c.float() - want).norm() / want.norm()).item()
        assert error < (1e-2 if dtype == torch.bfloat16 else 5e-2), (m, n, k, tile, split, error)
        facts = [m, n, k, *tile, kernel.n_regs, kernel.metadata.shared, split]
        found.append((microseconds(call, copies, launches), facts, call))
    best = min(us for us, _, _ in found)
    for us, facts, call in found:
        again = f"{microseconds(call, copies, launches):.2f}" if us < 1.25 * best else ""
        yield [*facts, f"{us:.2f}", again, f"{cublas:.2f}"]


def weight(text: str) -> tuple[int, int]:
    n, k = text.split("x")
    return int(n), int(k)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", help="the CSV file to write")
    parser.add_argument("--type", choices=DTYPES, default="bf16", help="of A and W")
    parser.add_argument("--weights", type=weight, nargs="+", default=WEIGHTS, metavar="NxK")
    parser.add_argument("--rows", type=int, nargs="+", default=ROWS, metavar="M")
    parser.add_argument("--rows-per-weight", type=int, default=10, help="drawn from --rows")
    parser.add_argument("--seconds", type=float, default=3600, help="start no shape after this")
    args = parser.parse_args()

    deadline = time.time() + args.seconds
    dtype = DTYPES[args.type]
    with multiprocessing.get_context("spawn").Pool(13) as pool:
        runs = pool.map(functools.partial(compile_tile, dtype), TILES)
    tiles = list(itertools.compress(TILES, runs))
    pick = random.Random(7)
    count = min(args.rows_per_weight, len(args.rows))
    shapes = [(m, n, k) for n, k in args.weights for m in pick.sample(args.rows, count)]
    pick.shuffle(shapes)
    scratch = torch.empty(1 << 28, device="cuda")
    torch.cuda.set_stream(torch.cuda.Stream())
    with open(args.out, "w", buffering=1) as out:
        rows = csv.writer(out, lineterminator="\n")
        rows.writerow(COLUMNS)
        for done, shape in enumerate(shapes):
            if time.time() > deadline:
                print("out of time after", done, "of", len(shapes), "shapes")
                break
            # A shape is timed in full first, so an interrupted sweep leaves only whole shapes.
            rows.writerows(list(time_shape(*shape, tiles, dtype, scratch)))
    print(torch.cuda.get_device_name(), "triton", triton.__version__, "done")


if __name__ == "__main__":
    main()
