"""Records what ONNX Runtime's GatherBlockQuantized answers, for gather_onnx_test.cpp.

    python tests/unit/ops/onnx/record.py integers > tests/unit/ops/onnx/gather_cases.txt
    python tests/unit/ops/onnx/record.py floats > tests/unit/ops/onnx/gather_float_cases.txt

It needs onnx, onnxruntime and numpy: version 1.26.0 for the integers, and 1.32.0 for the floats.
The integers leave out what that version is no oracle for: 2 bits, block size 0, other `bits` on
4-bit types, and uint8 with 4 bits, zero points and an odd number of blocks per row.
"""

import argparse
import math
import random
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnxruntime as ort
from onnx import TensorProto, helper
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors

FLOATS = {
    "e2m1": TensorProto.FLOAT4E2M1,
    "e4m3": TensorProto.FLOAT8E4M3FN,
    "e4m3fnuz": TensorProto.FLOAT8E4M3FNUZ,
    "e5m2": TensorProto.FLOAT8E5M2,
    "e5m2fnuz": TensorProto.FLOAT8E5M2FNUZ,
}
TYPES = {
    **FLOATS,
    "int4": TensorProto.INT4,
    "uint4": TensorProto.UINT4,
    "uint8": TensorProto.UINT8,
    "i32": TensorProto.INT32,
    "i64": TensorProto.INT64,
    "fp16": TensorProto.FLOAT16,
    "fp32": TensorProto.FLOAT,
}


@dataclass
class Case:
    """One call. Its fields are the columns of the fixture, in order."""

    seed: int
    data_type: str
    bits: int
    block: int
    gather_axis: int
    quantize_axis: int
    index_type: str
    output_type: str
    data_shape: list[int]
    scales_shape: list[int]
    zero_points_shape: list[int]  # Empty if there are none.
    indices_shape: list[int]
    indices: list[int]


def noise(seed: int, count: int) -> bytes:
    """Bytes that the C++ test derives from the same seed."""
    result = bytearray()
    for _ in range(count):
        seed = (seed * 6364136223846793005 + 1442695040888963407) % 2**64
        result.append(seed >> 56)
    return bytes(result)


def legal_case(rng: random.Random, seed: int) -> Case:
    data_type = rng.choice(["int4", "uint4", "uint8"])
    is_bytes = data_type == "uint8"
    bits = rng.choice([4, 8]) if is_bytes else 4
    per_byte = 8 // bits if is_bytes else 1
    rank = rng.choice([2, 2, 3, 3, 4])
    gather = 0 if is_bytes else rng.randrange(rank)
    quantize = rank - 1 if is_bytes else rng.randrange(rank)
    block = rng.choice([16, 16, 16, 32, 32, 64, 128])
    shape = [rng.randint(1, 5) for _ in range(rank)]
    shape[gather] = rng.randint(1, 60)
    shape[quantize] = rng.choice([block * rng.randint(1, 4), rng.randint(1, 4 * block)])
    shape[quantize] = math.ceil(shape[quantize] / per_byte)

    scales = list(shape)
    scales[quantize] = math.ceil(shape[quantize] * per_byte / block)
    has_zero_points = rng.random() < 0.6 and scales[quantize] % per_byte == 0
    zero_points = list(scales) if has_zero_points else []
    if has_zero_points:
        zero_points[quantize] //= per_byte

    indices_shape = rng.choice([[], [0], [2, 0], [1], [3], [5], [9], [12], [2, 3], [2, 1, 2]])
    rows = shape[gather]
    indices = [
        rng.choice([0, rows - 1, -1, -rows]) if rng.random() < 0.3 else rng.randrange(-rows, rows)
        for _ in range(math.prod(indices_shape))
    ]
    axes = [axis - rng.choice([0, rank]) for axis in (gather, quantize)]
    types = rng.choice(["i32", "i64"]), rng.choice(["fp16", "fp32"])
    shapes = shape, scales, zero_points, indices_shape
    return Case(seed, data_type, bits, block, axes[0], axes[1], *types, *shapes, indices)


def float_case(rng: random.Random, seed: int) -> Case:
    """A case of float codes, whose block may be the whole axis and whose scales may broadcast."""
    case = legal_case(rng, seed)
    block = rng.choice([0, case.block])
    scales = [rng.choice([1, length]) for length in case.data_shape]
    scales[case.quantize_axis] = math.ceil(case.data_shape[case.quantize_axis] / (block or 2**32))
    data_type = rng.choice(list(FLOATS))
    bits = 4 if data_type == "e2m1" else 8
    return replace(
        case, data_type=data_type, bits=bits, block=block, scales_shape=scales, zero_points_shape=[]
    )


def spoiled(rng: random.Random, case: Case) -> Case:
    """The case with one input changed. Whether that is still legal is for the operator to say."""
    rank = len(case.data_shape)
    rows = case.data_shape[case.gather_axis]
    strays = [rows, -rows - 1, 2**31 - 1, -(2**31)]
    if case.index_type == "i64":
        strays += [2**32, -(2**32), 2**63 - 1, -(2**63)]

    def misshaped(shape: list[int]) -> list[int]:
        axis = rng.randrange(len(shape))
        step = rng.choice([-1, 1])
        return [length + step * (i == axis) for i, length in enumerate(shape)]

    def emptied(shape: list[int]) -> list[int]:
        return [0, *shape[1:]] if shape else []

    no_indices = {"indices_shape": [0], "indices": []}
    tensors = ["data_shape", "scales_shape", "zero_points_shape"]
    changes: list[dict[str, Any]] = [
        {name: emptied(getattr(case, name)) for name in tensors} | no_indices,
        {name: getattr(case, name)[:1] for name in tensors}
        | {"gather_axis": 0, "quantize_axis": 0},
        {"gather_axis": rng.choice([rank, -rank - 1])},
        {"quantize_axis": rng.choice([rank, -rank - 1])},
        {"gather_axis": rng.randrange(-rank, rank), "indices_shape": [1], "indices": [0]},
        {"quantize_axis": rng.randrange(-rank, rank)},
        {"block": rng.choice([-16, 1, 8, 15, 17, 24, 48, 100])},
        {"block": case.block * 2},
        {"scales_shape": misshaped(case.scales_shape)},
        {"scales_shape": [*case.scales_shape, 1]},
        {"zero_points_shape": misshaped(case.zero_points_shape or case.scales_shape)},
        {"zero_points_shape": [*case.scales_shape, 1]},
        {"indices_shape": [3], "indices": [0, rng.choice(strays), -1]},
        {"indices_shape": [], "indices": [rng.choice(strays)]},
    ]
    if case.data_type == "uint8":
        changes.append({"bits": rng.choice([1, 3, 5, 16])})
    return replace(case, **rng.choice(changes))


def is_known_wrong(case: Case) -> bool:
    packed = case.data_type == "uint8" and case.bits == 4
    return packed and bool(case.zero_points_shape) and case.scales_shape[-1] % 2 == 1


def run(case: Case) -> Any:  # noqa: ANN401
    def codes(name: str, shape: list[int], seed: int) -> TensorProto:
        is_packed = case.data_type in ("int4", "uint4", "e2m1")
        data = noise(seed, math.ceil(math.prod(shape) / (2 if is_packed else 1)))
        if case.data_type in FLOATS and not is_packed:
            data = bytes(
                byte & 0x9F | 0x20 for byte in data
            )  # These are finite multiples of 2^-10.
        return helper.make_tensor(name, TYPES[case.data_type], shape, data, raw=True)

    # Scales of 1 to 8 keep every product an integer that fp16 holds exactly.
    scales = [byte % 8 + 1.0 for byte in noise(3 * case.seed + 1, math.prod(case.scales_shape))]
    inputs = [
        codes("data", case.data_shape, 3 * case.seed),
        helper.make_tensor("indices", TYPES[case.index_type], case.indices_shape, case.indices),
        helper.make_tensor("scales", TYPES[case.output_type], case.scales_shape, scales),
    ]
    if case.zero_points_shape:
        inputs.append(codes("zero_points", case.zero_points_shape, 3 * case.seed + 2))
    node = helper.make_node(
        "GatherBlockQuantized",
        [tensor.name for tensor in inputs],
        ["output"],
        domain="com.microsoft",
        bits=case.bits,
        block_size=case.block,
        gather_axis=case.gather_axis,
        quantize_axis=case.quantize_axis,
    )
    output = helper.make_tensor_value_info("output", TYPES[case.output_type], None)
    model = helper.make_model(
        helper.make_graph([node], "gather", [], [output], inputs),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)],
        ir_version=10,
    )
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return ort.InferenceSession(model.SerializeToString(), options).run(None, {})[0]


def column(value: object) -> str:
    return f"[{','.join(map(str, value))}]" if isinstance(value, list) else str(value)


def answer(case: Case) -> str:
    try:
        output = run(case)
    except (ort_errors.Fail, ort_errors.InvalidArgument, ort_errors.RuntimeException) as error:
        return "out_of_range" if "indices element out of data bounds" in str(error) else "refused"
    return summary(output.astype(float) * (1024 if case.data_type in FLOATS else 1))


def summary(output: Any) -> str:  # noqa: ANN401
    """The shape and the checksum of an array of whole numbers."""
    checksum = 0
    for value in np.ravel(output).tolist():
        assert value == int(value)
        checksum = (checksum * 1000003 + int(value)) % 2**64
    return f"{column(list(output.shape))} {checksum}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("codes", choices=["integers", "floats"])
    has_floats = parser.parse_args().codes == "floats"
    print(f"# Made by record.py, with ONNX Runtime {ort.__version__} on the CPU. A line holds the")
    print("# fields of its Case, and then the output's shape and checksum, or how the call failed.")
    rng = random.Random(1)
    for seed in range(300 if has_floats else 500):
        case = (float_case if has_floats else legal_case)(rng, seed)
        if seed >= (200 if has_floats else 320):
            case = spoiled(rng, case)
        # Version 1.32.0 fills the output of a stray index with zeros, where a plan only reports it.
        rows = case.data_shape[case.gather_axis % len(case.data_shape)]
        has_strays = any(not -rows <= index < rows for index in case.indices)
        if not is_known_wrong(case) and not (has_floats and has_strays):
            print(*map(column, vars(case).values()), "->", answer(case))


if __name__ == "__main__":
    main()
