#!/usr/bin/env python3
"""Runs flash-linear-attention's forward pass under Triton's interpreter, and lists its launches.

Every release must compute the token-by-token recurrence, and must launch what launches.txt holds.
With --write, that file is written first. fla_test.cpp holds the planner to the same file.

A case starts with a line of its request. Each launch is then a line with its step, its grid, and
each tensor as name:use:bytes. The use is r if the launch left the tensor as it was, w if it filled
fresh memory, z if it wrote into zeros, and u if it changed earlier values.
"""

import argparse
import builtins
import difflib
import importlib
import inspect
import os
import subprocess
import sys
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PREFIX = Path(os.environ.get("DISPATCHPLAN_TOOLS", "/opt/dispatchplan")) / "fla"
# The last release of each convention is the one that --write records. Release 0.5.0 is left out,
# because it numbers the sequences behind an empty one wrongly.
RELEASES = {
    "fla-0.5": ["0.5.1", "0.5.2"],
    "fla-0.6": ["0.6.0"],
    "fla-0.6.1": ["0.6.1", "0.6.2"],
}
# For a part of each kernel's name: the plan's name for the step, and for some of its arguments.
NAMES = {"g": "gate_sums", "A": "a", "Ai": "a_fp32", "v_new": "new_v", "ht": "final_state"}
STEPS: dict[str, tuple[str, dict[str, str]]] = {
    "cumsum": ("gate", {"s": "gates", "o": "gate_sums"}),
    "scaled_dot_kkt": ("kkt", {"A": "a_fp32"}),
    "16x16": ("solve", {"A": "a_fp32", "Ai": "a"}),
    "kkt_solve": ("solve", {}),
    "intra_sub_chunk": ("solve", {}),
    "inter_solve": ("wu", {}),
    "recompute_w_u": ("wu", {}),
    "kernel_wy": ("wu", {}),
    "kernel_h": ("scan", {"v": "u"}),
    "kernel_o": ("output", {"v": "new_v", "o": "output"}),
}
TABLES = ("cu_seqlens", "chunk_offsets", "chunk_indices")


@dataclass
class Case:
    """The fields are in the order of a request's line. A dense batch has no cu_seqlens."""

    bits: int
    batch: int
    tokens: int
    value_heads: int
    dk: int
    dv: int
    key_heads: int
    chunk: int
    scan_v_tile: int
    output_v_tile: int
    cu_seqlens: tuple[int, ...] = ()


def cases(chunk: int) -> list[Case]:
    """The counts on a grid's axes differ from each other, so that swapped axes would show."""
    with_empty = (0, chunk + 5, chunk + 5, 3 * chunk + 7)
    return [
        Case(16, 2, 2 * chunk + 2, 2, 32, 144, 1, chunk, 32, 128),
        Case(16, 3, with_empty[-1], 2, 48, 80, 2, chunk, 64, 32, with_empty),
        Case(32, 2, 2 * chunk + 1, 2, 80, 40, 1, chunk, 64, 64, (0, 1, 2 * chunk + 1)),
    ]


def words(*values: object) -> str:
    return " ".join(str(value) for value in values)


class Recorder:
    """Watches the launches of the release that is on the path. This runs in PREFIX's Python."""

    def __init__(self) -> None:
        import torch
        import triton.language as tl
        from triton.runtime.autotuner import Autotuner
        from triton.runtime.interpreter import GridExecutor

        torch.manual_seed(0)
        torch.use_deterministic_algorithms(True)  # This fills fresh memory with NaN.
        tune, launch = Autotuner.run, GridExecutor.__call__

        def run_untuned(tuner: Autotuner, *args: object, **arguments: object) -> object:
            tuner.configs = tuner.configs[:1]  # Timing the others would need a GPU.
            return tune(tuner, *args, **arguments)

        def tensor_range(*bounds: int) -> list[tl.tensor]:
            return [tl.full([], i, tl.int32) for i in builtins.range(*bounds)]

        Autotuner.run = run_untuned
        GridExecutor.__call__ = lambda kernel, **arguments: self.watch(launch, kernel, arguments)
        # The scan calls a tensor's method on its loop variable, which the interpreter makes an int.
        vars(importlib.import_module("fla.ops.common.chunk_delta_h"))["range"] = tensor_range
        self.module = importlib.import_module("fla.ops.gated_delta_rule.chunk")
        self.lines: list[str] = []

    def watch(self, launch: Any, kernel: Any, arguments: dict[str, Any]) -> None:  # noqa: ANN401
        import torch

        ((step, names),) = [STEPS[part] for part in STEPS if part in kernel.fn.__name__]
        if step in self.tiles:
            arguments["BV"] = self.tiles[step]
        if step == "scan":  # A plan updates the state in place.
            arguments["h0"] = arguments["ht"].copy_(arguments["h0"])
        given = {k: v for k, v in arguments.items() if torch.is_tensor(v) and k != "h0"}
        self.tables |= {
            name: given.pop(name).flatten().tolist() for name in TABLES if name in given
        }
        before = {name: tensor.clone() for name, tensor in given.items()}
        launch(kernel, **arguments)

        tensors = []
        for name, now in given.items():
            old = before[name]
            use = "w" if old.isnan().all() else "u" if old.any() else "z"
            if torch.allclose(old, now, rtol=0, atol=0, equal_nan=True):
                use = "r"
            tensors.append(f"{(NAMES | names).get(name, name)}:{use}:{now.nbytes}")
        grid = kernel.grid(arguments) if callable(kernel.grid) else kernel.grid
        self.lines.append(words(" ", step, *(*grid, 1, 1)[:3], *sorted(tensors)))

    def run(self, convention: str, case: Case) -> None:
        import torch

        forward = self.module.chunk_gated_delta_rule_fwd
        chunk = {"chunk_size": case.chunk}
        if "chunk_size" not in inspect.signature(forward).parameters:
            if case.chunk != 64:  # Release 0.5.1 has no other chunk size.
                return
            chunk = {}
        rows = (1 if case.cu_seqlens else case.batch, case.tokens)
        dtype = torch.float16 if case.bits == 16 else torch.float32
        q, k = torch.nn.functional.normalize(torch.randn(2, *rows, case.key_heads, case.dk), dim=-1)
        v = torch.randn(*rows, case.value_heads, case.dv)
        beta, decay = torch.rand(2, *rows, case.value_heads)
        q, k, v, beta = (tensor.to(dtype) for tensor in (q, k, v, beta))
        gates = -0.1 * decay
        state = torch.randn(case.batch, case.value_heads, case.dk, case.dv)

        *numbers, cu_seqlens = vars(case).values()
        self.lines.append(words(convention, *numbers, *cu_seqlens))
        self.tiles = {"scan": case.scan_v_tile, "output": case.output_v_tile}
        self.tables: dict[str, list[int]] = {}
        packing = torch.tensor(cu_seqlens) if cu_seqlens else None
        results = forward(q, k, v, gates, beta, 1.0, state, True, cu_seqlens=packing, **chunk)
        self.lines += [words(" ", name, *self.tables[name]) for name in TABLES[1:] if cu_seqlens]

        # The recurrence runs on all tokens in one row, with a key head for each value head.
        q, k = (x.repeat_interleave(case.value_heads // case.key_heads, 2) for x in (q, k))
        q, k, v, beta, gates, output = (
            x.flatten(0, 1).float() for x in (q, k, v, beta, gates, results[1])
        )
        starts = cu_seqlens or range(0, len(v) + 1, case.tokens)
        tolerance = {"rtol": 0, "atol": 1e-2 if case.bits == 16 else 1e-4}
        for s, final, (first, end) in zip(state, results[3], pairwise(starts), strict=True):
            for t in range(first, end):
                s = s * gates[t].exp()[:, None, None]
                error = v[t] - torch.einsum("hk,hkv->hv", k[t], s)
                s = s + torch.einsum("h,hk,hv->hkv", beta[t], k[t], error)
                wanted = torch.einsum("hk,hkv->hv", q[t], s)
                torch.testing.assert_close(output[t], wanted, **tolerance)
            torch.testing.assert_close(final, s, **tolerance)


def launches_of(convention: str, release: str) -> str:
    """Each release needs a process of its own, since all are the package `fla`."""
    path = {"PYTHONPATH": str(PREFIX / "releases" / release)}
    environment = os.environ | path | {"TRITON_INTERPRET": "1", "OMP_NUM_THREADS": "1"}
    command = [str(PREFIX / "bin/python"), "-W", "ignore", __file__, "--run-as", convention]
    return subprocess.check_output(command, env=environment, text=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="record launches.txt anew")
    parser.add_argument("--run-as", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run_as:
        recorder = Recorder()
        for case in cases(64) + cases(32) + cases(16):
            recorder.run(options.run_as, case)
        print(*recorder.lines, sep="\n")
        return 0

    runs = [(name, release) for name, releases in RELEASES.items() for release in releases]
    subprocess.run([HERE / "install", *(release for _, release in runs)], check=True)
    seen = {release: launches_of(name, release) for name, release in runs}
    record = HERE / "launches.txt"
    if options.write:
        record.write_text("".join(seen[releases[-1]] for releases in RELEASES.values()))
    recorded = record.read_text()
    for release, text in seen.items():
        count = text.count("fla-")
        if count == 0 or text not in recorded:
            print(f"{release} differs from {record}:")
            print(*difflib.unified_diff(recorded.splitlines(), text.splitlines()), sep="\n")
            return 1
        print(f"{release}: {count} cases equal the recurrence and the recorded launches")
    return 0


if __name__ == "__main__":
    sys.exit(main())
