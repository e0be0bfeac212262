"""Answers prompts with SmolLM2 on WebGPU, with every launch and buffer planned by dispatchplan."""

import argparse
import ctypes
import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
HERE = Path(__file__).resolve().parent
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "tokenizer.json", "model.safetensors"]
PREFILL_CHUNK = 64  # The most tokens of one prompt in one step, which bounds the activations.

try:
    import gguf
    import huggingface_hub
    import numpy as np
    import safetensors
    from numpy.typing import NDArray
    from tokenizers import Tokenizer
    from tqdm import tqdm

    if not hasattr(Tokenizer, "encode"):
        raise ImportError("this version of tokenizers is too new")
except ImportError as missing:
    sys.exit(f"error: {missing}; run: {sys.executable} -m pip install -r {HERE}/requirements.txt")


class Config(ctypes.Structure):
    """The fields of `llm::Config` in model.hpp."""

    _fields_ = [
        *(
            (name, ctypes.c_uint32)
            for name in "layers hidden intermediate heads kv_heads head_dim vocabulary".split()
        ),
        *((name, ctypes.c_uint32) for name in ("sequences", "max_keys", "is_q4_0")),
        *((name, ctypes.c_float) for name in ("epsilon", "rope_theta")),
    ]


def build_engine() -> Path:
    """Build engine.cpp with CMake, and return the library."""
    if not shutil.which("cmake"):
        sys.exit("error: the engine is built with CMake, which is not on PATH")
    print("Building the engine", file=sys.stderr)
    command = ["cmake", "--workflow", "--preset", "language-model"]
    done = subprocess.run(command, cwd=HERE.parents[1], capture_output=True, text=True)
    if "Skipping language_model" in done.stdout:
        sys.exit("error: wgpu-native is not in CMAKE_PREFIX_PATH; docs/model.md says how to get it")
    if done.returncode != 0:
        sys.exit(f"{done.stdout}{done.stderr}error: the engine did not build")
    return HERE.parents[1] / "build/language-model/examples/language_model/language_model.so"


def find_model(name: str) -> Path:
    """Return the folder of a model, and download it if `name` is no folder."""
    folder = Path(name).expanduser()
    if not folder.is_dir() and (folder.is_absolute() or name.startswith(".")):
        sys.exit(f"error: {name} is no folder")
    if not folder.is_dir():
        try:
            folder = Path(huggingface_hub.snapshot_download(name, allow_patterns=FILES))
        except Exception as error:  # The hub's client has many errors, with no common base.
            sys.exit(f"error: {name} is no folder, and cannot be downloaded: {error}")
    for file in FILES:
        if not (folder / file).is_file():
            sys.exit(f"error: the model in {folder} has no {file}")
    return folder


def read(folder: Path, name: str, parse: Callable[[bytes], T]) -> T:
    """Parse one of a model's files, and name the file if that fails."""
    try:
        return parse((folder / name).read_bytes())
    except Exception as error:  # The parsers' errors have no common base.
        sys.exit(f"error: {folder / name} is damaged, or only a pointer of Git LFS: {error}")


def read_tokenizer(folder: Path) -> Tokenizer:
    return read(folder, "tokenizer.json", lambda data: Tokenizer.from_str(data.decode("utf-8-sig")))


def read_config(folder: Path) -> dict[str, Any]:
    """Read config.json, and refuse a model that the kernels would compute wrongly."""
    config: dict[str, Any] = read(folder, "config.json", json.loads)
    config = {"rope_type": "default", **config, **(config.get("rope_parameters") or {})}
    needs = {"model_type": "llama", "tie_word_embeddings": True, "hidden_act": "silu"}
    for key, value in {**needs, "rope_scaling": None, "rope_type": "default"}.items():
        if config.get(key) != value:
            sys.exit(
                f"error: this example needs a model whose {key} is {value}, not {config.get(key)}"
            )
    return config


def weight_shapes(c: Config) -> dict[str, list[int]]:
    """Give the shape that the kernels expect of each tensor."""
    queries, keys = c.heads * c.head_dim, c.kv_heads * c.head_dim
    layer = {
        "input_layernorm": [c.hidden],
        "post_attention_layernorm": [c.hidden],
        "self_attn.q_proj": [queries, c.hidden],
        "self_attn.k_proj": [keys, c.hidden],
        "self_attn.v_proj": [keys, c.hidden],
        "self_attn.o_proj": [c.hidden, queries],
        "mlp.gate_proj": [c.intermediate, c.hidden],
        "mlp.up_proj": [c.intermediate, c.hidden],
        "mlp.down_proj": [c.hidden, c.intermediate],
    }
    shapes = {f"layers.{i}.{name}": layer[name] for i in range(c.layers) for name in layer}
    shapes |= {"embed_tokens": [c.vocabulary, c.hidden], "norm": [c.hidden]}
    return {f"model.{name}.weight": shape for name, shape in shapes.items()}


def chat_tokens(tokenizer: Tokenizer, prompt: str) -> list[int]:
    """Wrap a prompt as a user's turn. A special token that the prompt spells out stays text."""
    start, end = (tokenizer.token_to_id(name) for name in ("<|im_start|>", "<|im_end|>"))
    if start is None or end is None:
        sys.exit("error: this example needs a tokenizer that has <|im_start|> and <|im_end|>")
    tokenizer.encode_special_tokens = True
    user, gap, answer = (
        tokenizer.encode(text).ids for text in (f"user\n{prompt}", "\n", "assistant\n")
    )
    return [start, *user, end, *gap, start, *answer]


def stored_weights(folder: Path, config: Config) -> Iterator[tuple[str, NDArray[Any]]]:
    """Give each tensor's rows as they are stored: vectors in fp32, matrices in bf16 or Q4_0."""
    tensors = dict(read(folder, "model.safetensors", safetensors.deserialize))
    expected = {name: f"BF16 {shape}" for name, shape in weight_shapes(config).items()}
    found = {name: f"{tensor['dtype']} {tensor['shape']}" for name, tensor in tensors.items()}
    for name in expected | found:
        if found.get(name) != expected.get(name):
            sys.exit(
                f"error: {name} is {found.get(name, 'missing')} in model.safetensors, "
                f"but this example and config.json need {expected.get(name, 'no such tensor')}"
            )
    is_q4_0 = config.is_q4_0
    for name, tensor in tqdm(tensors.items(), "Loading weights", leave=False, disable=None):
        rows = np.frombuffer(tensor["data"], np.uint16).reshape(-1, tensor["shape"][-1])
        if len(rows) == 1 or is_q4_0:
            rows = (rows.astype(np.uint32) << 16).view(np.float32)
        if len(rows) > 1 and is_q4_0:
            rows = gguf.quantize(rows, gguf.GGMLQuantizationType.Q4_0)
        yield name.removesuffix(".weight"), rows


def generate(
    library: Path,
    folder: Path,
    prompts: list[list[int]],
    count: int,
    *,
    is_q4_0: bool,
    is_small_device: bool,
    stop: int | None,
) -> Iterator[tuple[int, int, NDArray[np.float32]]]:
    """Give (sequence, token, logits) for up to `count` greedy tokens of all prompts at once."""
    try:
        engine = ctypes.CDLL(str(library.resolve()))
    except OSError as error:
        sys.exit(f"error: the engine cannot be loaded: {error}")

    def call(name: str, *arguments: object) -> None:
        function = getattr(engine, name)
        function.restype = ctypes.c_char_p
        if error := function(*arguments):
            sys.exit(f"error: {error.decode()}")

    c = read_config(folder)
    max_keys = max(map(len, prompts)) + count
    if max_keys > c["max_position_embeddings"]:
        sys.exit(
            f"error: a prompt and its answer have {max_keys} tokens, "
            f"above the model's limit of {c['max_position_embeddings']}"
        )
    heads = c["num_attention_heads"]
    config = Config(
        *(c["num_hidden_layers"], c["hidden_size"], c["intermediate_size"], heads),
        *(
            c["num_key_value_heads"],
            c.get("head_dim") or c["hidden_size"] // heads,
            c["vocab_size"],
        ),
        *(len(prompts), max_keys, is_q4_0, c["rms_norm_eps"], c["rope_theta"]),
    )
    call("llm_start", ctypes.byref(config), is_small_device)
    try:
        for name, rows in stored_weights(folder, config):
            call("llm_load", name.encode(), rows.ctypes, len(rows), rows[0].nbytes)
        pending = dict(enumerate(prompts))  # The tokens that each sequence has yet to read.
        left = [count] * len(prompts)
        total = sum(len(prompt) + count - 1 for prompt in prompts)
        with tqdm(desc="Running", total=total, unit="token", leave=False, disable=None) as progress:
            while pending:
                chunks = [tokens[:PREFILL_CHUNK] for tokens in pending.values()]
                inputs = (list(pending), list(map(len, chunks)), np.concatenate(chunks))
                chosen = np.empty(len(chunks), np.uint32)
                logits = np.empty((len(chunks), c["vocab_size"]), np.float32)
                arrays = (*(np.array(values, np.uint32) for values in inputs), chosen, logits)
                call("llm_step", len(chunks), *(array.ctypes for array in arrays))
                progress.update(sum(map(len, chunks)))
                for sequence, token, row in zip(
                    list(pending), chosen.tolist(), logits, strict=True
                ):
                    pending[sequence] = pending[sequence][PREFILL_CHUNK:]
                    if pending[sequence]:
                        continue
                    yield sequence, token, row
                    left[sequence] -= 1
                    pending[sequence] = [token]
                    if token == stop or not left[sequence]:
                        del pending[sequence]
    finally:
        call("llm_stop")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", nargs="+", metavar="PROMPT", help="each is answered by itself")
    parser.add_argument("--model", default=MODEL, help="a name on Hugging Face, or a folder")
    parser.add_argument("--tokens", type=int, default=32, help="the most tokens of each answer")
    parser.add_argument("--q4_0", action="store_true", help="quantize the weights to Q4_0")
    parser.add_argument(
        "--small-device",
        action="store_true",
        help="allow only 64 groups per axis, 4 MiB per binding and 16 MiB per buffer",
    )
    parser.add_argument("--engine", type=Path, help="a language_model.so; by default one is built")
    args = parser.parse_args()
    if args.tokens < 1:
        parser.error("--tokens must be at least 1")
    if any(prompt != prompt.encode(errors="replace").decode() for prompt in args.prompts):
        parser.error("a prompt is not valid text in the terminal's encoding")

    library = args.engine or build_engine()
    folder = find_model(args.model)
    tokenizer = read_tokenizer(folder)
    prompts = [chat_tokens(tokenizer, prompt) for prompt in args.prompts]
    answers: list[list[int]] = [[] for _ in prompts]
    for sequence, token, _ in generate(
        library,
        folder,
        prompts,
        args.tokens,
        is_q4_0=args.q4_0,
        is_small_device=args.small_device,
        stop=tokenizer.token_to_id("<|im_end|>"),
    ):
        answers[sequence].append(token)
    for prompt, answer in zip(args.prompts, answers, strict=True):
        print(f"> {prompt}\n{tokenizer.decode(answer)}\n")


if __name__ == "__main__":
    main()
