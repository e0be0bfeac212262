"""Runs the Triton kernels of vLLM and SGLang on plans, and compares their outputs with PyTorch's.

Usage: run_triton.py VLLM SGLANG < PLANS, with the folders of the two packages, and the text that
cases.hpp describes. check_triton calls this.
"""

import sys
from pathlib import Path

import torch
import triton.language as tl
from planned_machine import Machine, Plan, load

VLLM, SGLANG = map(Path, sys.argv[1:3])
load(VLLM, "vllm.v1.attention.ops.triton_attention_helpers")
UNIFIED = load(VLLM, "vllm.v1.attention.ops.triton_unified_attention")
VLLM_DECODE = load(VLLM, "vllm.v1.attention.ops.triton_decode_attention")
EXPERTS = load(VLLM, "vllm.model_executor.layers.fused_moe.fused_moe")
SGLANG_DECODE = load(SGLANG, "sglang.srt.layers.attention.triton_ops.decode_attention")


class Attention:
    """The tensors of one step. Every slot of the pools that no sequence holds is a NaN."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.machine = machine = Machine(plan)
        self.heads, kv_heads, dim, latent_dim, self.window = plan["layer"]
        pages, self.page_tokens = plan["pool"]
        self.value_dim = latent_dim if latent_dim > 0 else dim
        self.scale = dim**-0.5
        (self.splits,) = plan["splits"]
        self.queries = plan["queries"] or [1] * len(plan["keys"])
        self.table = machine.table("table")
        self.q = machine.flat("q", torch.float32).view(-1, self.heads, dim).normal_()
        self.output = machine.flat("output", torch.float32).view(-1, self.heads, self.value_dim)
        shape = (pages, self.page_tokens, kv_heads, dim)
        self.k = machine.tensor("key_pool", torch.float32, *shape)
        self.v = self.k[..., :latent_dim]
        if latent_dim <= 0:
            self.v = machine.tensor("value_pool", torch.float32, *shape)

        free = (torch.randperm(pages - 1) + 1).tolist()
        self.pages: list[list[int]] = []  # Page 0 stands for those that lie before the window.
        for keys, first in zip(plan["keys"], plan["first_pages"], strict=True):
            own = [0] * first + [free.pop() for _ in range(first, -(-keys // self.page_tokens))]
            self.pages.append(own)
            for pool in (self.k, self.v):
                held = self.slots(own, first * self.page_tokens, keys)
                pool[held] = torch.randn(pool[held].shape)

    def slots(self, pages: list[int], first: int, end: int) -> tuple[torch.Tensor, torch.Tensor]:
        keys = torch.arange(first, end)
        return torch.tensor([*pages, 0])[keys // self.page_tokens], keys % self.page_tokens

    def array(self, name: str) -> torch.Tensor:
        first, count = self.plan[f"array.{name}"]
        return self.table[first : first + count]

    def partials(self, name: str, *row: int) -> torch.Tensor:
        return self.machine.tensor(name, torch.float32, len(self.q), self.heads, self.splits, *row)

    def page_rows(self) -> torch.Tensor:
        rows = self.machine.flat("page_table", torch.int32).view(len(self.array("keys")), -1)
        for row, pages in zip(rows.zero_(), self.pages, strict=False):
            row[: len(pages)] = torch.tensor(pages)
        return rows

    def check(self) -> int:
        """Returns the outputs that it compared. These kernels give no number without a key."""
        token = compared = 0
        for keys, queries, pages in zip(self.plan["keys"], self.queries, self.pages, strict=True):
            for end in range(keys - queries + 1, keys + 1):
                seen = self.slots(pages, max(end - (self.window or end), 0), end)
                k, v = (
                    x[seen].repeat_interleave(self.heads // x.shape[2], 1) for x in (self.k, self.v)
                )
                weights = (torch.einsum("hd,khd->hk", self.q[token], k) * self.scale).softmax(1)
                if keys != 0:
                    wanted = torch.einsum("hk,khd->hd", weights, v)
                    torch.testing.assert_close(self.output[token], wanted, rtol=0, atol=1e-4)
                    compared += wanted.numel()
                token += 1
        return compared


def sglang(plan: Plan) -> int:
    a = Attention(plan)
    listed = [page for pages in a.pages for page in pages if page != 0]
    slots = a.machine.flat("page_table", torch.int64)
    slots[: len(listed)] = torch.tensor(listed)
    arguments = (a.q, a.k[:, 0], a.v[:, 0], a.output, a.array("first_pages"), slots)
    partials = (a.partials("partials", a.value_dim), a.partials("log_sums"), a.array("splits"))
    a.machine.run(
        lambda: SGLANG_DECODE.decode_attention_fwd(*arguments, *partials, a.splits, a.scale)
    )
    return a.check()


def vllm_decode(plan: Plan) -> int:
    a = Attention(plan)
    # The kernel also takes scales for its cache, and returns its log sums. No plan has those.
    one = a.machine.allow(torch.ones(1))
    log_sums = a.machine.allow(torch.empty(len(a.q), a.heads))
    arguments = (a.q, a.k, a.v, a.output, log_sums, a.page_rows(), a.array("keys"))
    partials = (a.partials("partials", a.value_dim + 1), a.splits)
    options = (a.scale, a.page_tokens, 0.0, one, one, plan["layer"][3] > 0, a.window)
    a.machine.run(lambda: VLLM_DECODE.decode_attention_fwd(*arguments, *partials, *options))
    return a.check()


def vllm_unified(plan: Plan) -> int:
    a = Attention(plan)
    lengths = (a.array("first_tokens"), max(a.queries), a.array("keys"), max(plan["keys"]))
    mask = (a.scale, True, (a.window - 1, 0), a.page_rows(), 0, None, None, None)
    split: tuple[object, ...] = ()
    if "workspace.partials" in plan:
        partials = a.partials("partials", plan["workspace.partials"][4])
        split = (sys.maxsize, a.splits, partials, a.partials("maxima"), a.partials("sums"))
    arguments = (a.q, a.k, a.v, a.output, *lengths, *mask, *split)
    a.machine.run(lambda: UNIFIED.unified_attention(*arguments, kv_quant_mode=0))
    return a.check()


def vllm_experts(plan: Plan) -> int:
    machine = Machine(plan)
    tokens, top_k, first, local = plan["routing"]
    n, k, is_routed = plan["gemm"]
    rows = tokens * top_k
    is_fp8 = "tensor.scales" in plan
    stored = torch.float8_e4m3fn if is_fp8 else torch.float16

    def filled(name: str, dtype: torch.dtype, *shape: int) -> torch.Tensor | None:
        if f"tensor.{name}" not in plan:
            return None
        return machine.tensor(name, dtype, *shape).copy_(torch.randn(shape) / 2)

    x = filled("x", stored, rows if is_routed else tokens, k)
    weights = filled("weights", stored, local, n, k)
    x_scales = filled("x_scales", torch.float32, tokens, -(-k // 128))
    scales = filled("scales", torch.float32, local, -(-n // 128), -(-k // 128))
    bias = filled("bias", torch.float16, local, n)
    shares = filled("router_weights", torch.float32, rows)
    y = machine.tensor("y", torch.float16, rows, n)
    tables = [machine.table(name) for name in ("sorted_rows", "tile_experts", "padded_rows")]
    config = dict(zip(("BLOCK_SIZE_M", "BLOCK_SIZE_N", "BLOCK_SIZE_K"), plan["tile"], strict=True))
    arguments = (x, weights, y.view(tokens, top_k, n), x_scales, scales, shares, *tables)
    options = (
        shares is not None,
        1 if is_routed else top_k,
        config | {"GROUP_SIZE_M": 3},
        tl.float16,
    )
    formats = (is_fp8, False, False, False, False, [128, 128] if is_fp8 else None, bias)
    machine.run(lambda: EXPERTS.invoke_fused_moe_triton_kernel(*arguments, *options, *formats))

    assert x is not None and weights is not None
    x, weights = x.float(), weights.float()
    if x_scales is not None and scales is not None:
        x *= x_scales.repeat_interleave(128, 1)[:, :k]
        weights *= scales.repeat_interleave(128, 1).repeat_interleave(128, 2)[:, :n, :k]
    for row, expert in enumerate(plan["expert_ids"]):
        wanted = torch.zeros(n)
        if first <= expert < first + local:
            wanted = weights[expert - first] @ x[row if is_routed else row // top_k]
            wanted += 0 if bias is None else bias[expert - first]
            wanted *= 1 if shares is None else shares[row]
        torch.testing.assert_close(y[row].float(), wanted, rtol=2e-3, atol=2e-3)
    return rows * n


def main() -> None:
    torch.manual_seed(0)
    cases: dict[str, Plan] = {}
    for line in filter(None, sys.stdin.read().splitlines()):
        if line.startswith(" "):
            key, *numbers = line.split()
            next(reversed(cases.values()))[key] = list(map(int, numbers))
        else:
            cases[line] = {}
    assert cases, "there are no plans"
    kernels = {
        "sglang": sglang,
        "vllm-decode": vllm_decode,
        "vllm-unified": vllm_unified,
        "vllm-experts": vllm_experts,
    }
    for name, plan in cases.items():
        print(f"{name}: ", end="", flush=True)
        print(f"{kernels[name.split()[0]](plan)} outputs are right")


if __name__ == "__main__":
    main()
