"""Holds the example to the transformers library, which runs the same model in fp32 on the CPU.

`record` needs torch and transformers, and writes the reference's tokens and some of its logits to
reference.json. `short` and `full` compare the engine with that file. `live` is `full` against
transformers itself, with every logit.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import generate
import gguf
import numpy as np
from numpy.typing import NDArray

RECORD = Path(__file__).with_name("reference.json")
TOLERANCE = 1e-3  # The largest difference in any logit. Logits reach about 40.
SAMPLE = slice(None, None, 12289)  # The logits that are recorded, besides the greatest.
PROMPTS = [
    "Why is the sky blue?",
    "Write a short poem about a lighthouse keeper who counts the ships.",
    "A train leaves at nine in the morning and travels at sixty miles an hour. A second train "
    "leaves the same station an hour later, on the same track, at eighty miles an hour. Explain, "
    "step by step, when and where the second train catches up with the first.",
]
BEGINNINGS = ["Once upon a time", "The sea", "The three largest planets of the solar system are"]


def reference(folder: Path, is_q4_0: bool, prompts: list[list[int]], count: int) -> list[Any]:
    """Give the logits [step, vocabulary] of each prompt's greedy continuation."""
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    answers = []
    with torch.no_grad():
        for weight in model.parameters():
            if is_q4_0 and weight.dim() == 2:
                kind = gguf.GGMLQuantizationType.Q4_0
                weight.copy_(
                    torch.from_numpy(gguf.dequantize(gguf.quantize(weight.numpy(), kind), kind))
                )
        for prompt in prompts:
            rows: list[Any] = []
            for _ in range(count):
                tokens = prompt + [int(row.argmax()) for row in rows]
                rows.append(model(torch.tensor([tokens])).logits[0, -1].numpy())
            answers.append(np.stack(rows))
    return answers


def summary(logits: NDArray[np.float32]) -> list[float]:
    return [round(float(value), 5) for value in (logits.max(), *logits[SAMPLE])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("form", choices=["short", "full", "live", "record"])
    parser.add_argument("--engine", type=Path, help="a built engine; by default one is built")
    args = parser.parse_args()
    folder = generate.find_model(generate.MODEL)
    tokenizer = generate.read_tokenizer(folder)
    forms = {
        "short": ([tokenizer.encode(text).ids for text in BEGINNINGS], 3),
        "full": ([generate.chat_tokens(tokenizer, text) for text in PROMPTS], 32),
    }
    if args.form == "record":
        lines = [
            json.dumps([form, is_q4_0, sequence, int(row.argmax()), summary(row)])
            for form, (prompts, count) in forms.items()
            for is_q4_0 in (False, True)
            for sequence, rows in enumerate(reference(folder, is_q4_0, prompts, count))
            for row in rows
        ]
        RECORD.write_text("[\n" + ",\n".join(lines) + "\n]\n")
        return

    form = "short" if args.form == "short" else "full"
    prompts, count = forms[form]
    library = args.engine or generate.build_engine()
    recorded = json.loads(RECORD.read_text())
    runs = [(False, False), (True, True)] + [(False, True), (True, False)] * (form == "full")
    for is_q4_0, is_small in runs:
        live = reference(folder, is_q4_0, prompts, count) if args.form == "live" else None
        expected = [
            [row[3:] for row in recorded if row[:3] == [form, is_q4_0, i]]
            for i in range(len(prompts))
        ]
        worst = 0.0
        for i, token, logits in generate.generate(
            library, folder, prompts, count, is_q4_0=is_q4_0, is_small_device=is_small, stop=None
        ):
            step = count - len(expected[i])
            wanted, sample = expected[i].pop(0)
            gaps = logits - live[i][step] if live else np.subtract(summary(logits), sample)
            gap = float(np.abs(gaps).max())
            if token != wanted or not gap <= TOLERANCE:
                sys.exit(
                    f"prompt {i}, step {step}: token {token} for {wanted}, logits off by {gap}"
                )
            worst = max(worst, gap)
        if any(expected):
            sys.exit("the engine stopped early")
        print(
            f"{'Q4_0' if is_q4_0 else 'bf16'}, {'lowered' if is_small else 'default'} limits: "
            f"{len(prompts)} x {count} tokens are equal, logits within {worst:.1e}",
            flush=True,
        )


if __name__ == "__main__":
    main()
