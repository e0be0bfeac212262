"""Records what MLX dequantizes from each of its formats, in the lines of record.py.

python tests/unit/ops/onnx/record_mlx.py > tests/unit/ops/onnx/gather_mlx_cases.txt
"""

import mlx.core as mx
import numpy as np
from record import Case, column, noise, summary

ROWS = 40
INDICES = [39, 0, 17, -2]
FORMATS = [
    *(("affine", bits, block) for bits in (1, 2, 3, 4, 5, 6, 8) for block in (32, 64, 128)),
    ("mxfp4", 4, 32),
    ("mxfp8", 8, 32),
    ("nvfp4", 4, 16),
]


def main() -> None:
    print(f"# Made by record_mlx.py, with MLX {mx.__version__} on the CPU.")  # type: ignore[attr-defined, unused-ignore]
    for seed, (mode, bits, block) in enumerate(FORMATS):
        # MLX's own quantizer gives the arrays' sizes, and noise then replaces their contents.
        shape = [ROWS, 3 * block]
        codes, scales, *_ = mx.quantize(mx.ones(shape), block, bits, mode)
        data = np.frombuffer(noise(3 * seed, codes.nbytes), np.uint8)
        if mode == "mxfp8":
            data = (data & 0x9F | 0x20).astype(np.uint8)
        choices = np.frombuffer(noise(3 * seed + 1, scales.size), np.uint8).reshape(scales.shape)
        biases = None
        if mode == "affine":
            stored = mx.array(choices % 8 + 1, mx.float32)
            biases = mx.array(choices // 8, mx.float32)
        else:  # Each scale is 1, 2, 4 or 8, in e4m3 or in e8m0.
            stored = mx.array(0x38 + choices % 4 * 8 if mode == "nvfp4" else 127 + choices % 4)
        words = mx.array(data.view(np.uint32).reshape(codes.shape))
        table = mx.dequantize(words, stored, biases, block, bits, mode, dtype=mx.float32)
        types = "i32", "fp32"
        case = Case(
            seed, mode, bits, block, 0, 1, *types, shape, list(scales.shape), [], [4], INDICES
        )
        rows = np.array(table)[INDICES] * (1 if mode == "affine" else 1024)
        print(*map(column, vars(case).values()), "->", summary(rows))


if __name__ == "__main__":
    main()
