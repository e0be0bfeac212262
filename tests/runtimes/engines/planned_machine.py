"""Makes Triton's interpreter run another project's kernels with nothing but a plan."""

import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import MagicMock

import numpy as np
import torch
import triton
from triton.runtime.interpreter import GridExecutor, InterpreterBuilder

Plan = dict[str, list[int]]
GUARD_BYTES = 4096


class Stubs:
    """Imports a mock for each module of an engine, so that its kernels need none of the rest."""

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name.split(".")[0] not in ("vllm", "sglang"):
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, _: object) -> MagicMock:
        module = MagicMock(__path__=[], tl=triton.language, triton=triton)
        module.VLLM_BATCH_INVARIANT = False
        module.envs.VLLM_BATCH_INVARIANT = False
        module.triton_kernel_dispatcher_with_warmup = dispatcher
        module.current_platform.fp8_dtype.return_value = torch.float8_e4m3fn
        for name in ("is_hip", "enable_swap_ab", "resolve_moe_use_td"):
            getattr(module, name).return_value = False
        for name in ("is_rocm", "is_xpu", "is_cuda", "is_device_capability_family"):
            getattr(module.current_platform, name).return_value = False
        return module

    def exec_module(self, _: object) -> None:
        pass


def dispatcher(kernel: Any, **_: object) -> Callable[..., object]:  # noqa: ANN401
    """Stands for vLLM's decorator of a function that returns a kernel's grid and arguments."""

    def decorate(describe: Any) -> Callable[..., None]:  # noqa: ANN401
        def launch(*args: object, **keywords: object) -> None:
            grid, arguments = describe(*args, **keywords)
            names = describe.__code__.co_varnames[: describe.__code__.co_argcount]
            given = dict(zip(names, args, strict=False)) | keywords
            passed_on = {name: given[name] for name in kernel.arg_names if name in given}
            kernel[grid](**passed_on | arguments)

        return launch

    return decorate


def load(root: Path, name: str) -> ModuleType:
    """Imports one real module of an engine."""
    if not any(isinstance(finder, Stubs) for finder in sys.meta_path):
        sys.meta_path.insert(0, Stubs())
    spec = importlib.util.spec_from_file_location(name, root / f"{name.replace('.', '/')}.py")
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Machine:
    """Holds the buffers of one plan between guard bands, and launches the plan's grids.

    Every byte starts as 0xff, which is a NaN in each float type. A load or a store outside the
    plan's ranges fails at once.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.grids = [tuple(plan[key]) for key in plan if key.startswith("grid.")]
        self.own_grids: list[tuple[int, ...]] = []
        self.ranges: list[tuple[int, int]] = []
        self.buffers: list[torch.Tensor] = []
        self.workspace = self.allocate(plan["workspace"][0])

    def allocate(self, size: int) -> torch.Tensor:
        self.buffers.append(torch.full((size + 2 * GUARD_BYTES,), 0xFF, dtype=torch.uint8))
        return self.buffers[-1][GUARD_BYTES:-GUARD_BYTES]

    def allow(self, tensor: torch.Tensor) -> torch.Tensor:
        self.ranges.append((tensor.data_ptr(), tensor.data_ptr() + tensor.nbytes))
        return tensor

    def flat(self, name: str, dtype: torch.dtype) -> torch.Tensor:
        """The range of a tensor, in the workspace or in a buffer of exactly its size."""
        if f"workspace.{name}" in self.plan:
            offset, size, *_ = self.plan[f"workspace.{name}"]
            return self.allow(self.workspace[offset : offset + size].view(dtype))
        return self.allow(self.allocate(self.plan[f"tensor.{name}"][1]).view(dtype))

    def tensor(self, name: str, dtype: torch.dtype, *shape: int) -> torch.Tensor:
        """A tensor with the plan's strides."""
        strides = (self.plan.get(f"tensor.{name}") or self.plan[f"workspace.{name}"])[2:]
        return self.flat(name, dtype).as_strided(shape, strides)

    def table(self, name: str) -> torch.Tensor:
        return self.flat(name, torch.int32).copy_(torch.tensor(self.plan[name]))

    def check(self, pointers: Any, mask: Any) -> None:  # noqa: ANN401
        first = pointers.data[np.broadcast_to(mask.data, pointers.data.shape).astype(bool)]
        size = pointers.get_element_ty().primitive_bitwidth // 8
        inside = np.zeros(first.shape, bool)
        for low, high in self.ranges:
            inside |= (first >= low) & (first + size <= high)
        assert inside.all(), "the kernel reaches past the plan's ranges"

    def run(self, call: Callable[[], object]) -> None:
        """Runs an engine's own launcher, with the plan's grids in place of its own."""
        launch = GridExecutor.__call__
        read, write = InterpreterBuilder.create_masked_load, InterpreterBuilder.create_masked_store

        def planned(kernel: GridExecutor, *args: object, **keywords: object) -> None:
            own = kernel.grid(keywords) if callable(kernel.grid) else kernel.grid
            kernel.grid = self.grids[len(self.own_grids)]
            self.own_grids.append((*own, 1, 1)[:3])
            launch(kernel, *args, **keywords)

        def checked_read(builder: object, pointers: object, mask: object, *rest: object) -> object:
            self.check(pointers, mask)
            return read(builder, pointers, mask, *rest)

        def checked_write(builder: object, pointers: object, *rest: object) -> object:
            self.check(pointers, rest[1])
            return write(builder, pointers, *rest)

        GridExecutor.__call__ = planned
        InterpreterBuilder.create_masked_load = checked_read
        InterpreterBuilder.create_masked_store = checked_write
        try:
            call()
        finally:
            GridExecutor.__call__ = launch
            InterpreterBuilder.create_masked_load = read
            InterpreterBuilder.create_masked_store = write
        assert self.own_grids == self.grids, f"the engine launches {self.own_grids}"
        for buffer in self.buffers:
            assert (buffer[:GUARD_BYTES] == 0xFF).all() and (buffer[-GUARD_BYTES:] == 0xFF).all()
