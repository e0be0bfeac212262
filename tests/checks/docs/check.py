#!/usr/bin/env python3
"""Runs the code in the README and the manual, and compares its output with theirs.

A `cpp` block is a program, or the body of one; a `text` block right after it is what it prints. A
`console` block has calls of the explain tool and their output, where `...` stands for any lines. A
`cuda` block must be a part of an example that CI compiles with nvcc, and a `c++` block a part of
the launcher that the tests run. No example may read a `Result` that it has not named, since it
could not have tested that.
"""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
CODE = re.compile(r"^```cpp\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.S | re.M)
CONSOLE = re.compile(r"^```console\n(.*?)^```\n", re.S | re.M)
EXCERPT = re.compile(r"^```(cuda|c\+\+)\n(.*?)^```\n", re.S | re.M)
EXAMPLES = {
    "cuda": sorted(ROOT.glob("examples/runtimes/cuda/*.cu")),
    "c++": [ROOT / "examples/launcher/launcher.hpp"],
}
UNTESTED = re.compile(r"\*(?:dp::|policy\.)|\)->")
MOST_LINES, MOST_WORDS = 2300, 22000
PRELUDE = """
#include <cstdio>
#include <cstdlib>
#include <dispatchplan/compat/ascend_tiling.hpp>
#include <dispatchplan/compat/attention_kernels.hpp>
#include <dispatchplan/model.hpp>
#include <dispatchplan/ops/gemm/choose.hpp>
#include <dispatchplan/text/string.hpp>
#include <iostream>
#include <vector>
namespace dp = dispatchplan;
"""


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout


def build(compiler: str, source: str, program: Path) -> Path:
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror"]
    flags += [f"-I{ROOT}/include", "-xc++", "-"]
    subprocess.run([compiler, *flags, "-o", program], input=source, text=True, check=True)
    return program


def code_faults(compiler: str, pages: dict[Path, str], folder: Path) -> list[str]:
    """Bodies share one program, in which the argument picks one, since compiling takes the time."""
    blocks = [(p, code, out) for p, text in pages.items() for code, out in CODE.findall(text)]
    bodies = {i: code for i, (_, code, _) in enumerate(blocks) if "int main(" not in code}
    cases = "".join(f"case {i}: {{\n{code}}} break;\n" for i, code in bodies.items())
    main = f"int main(int, char** argv) {{ switch (std::atoi(argv[1])) {{ {cases} }} }}"
    shared = build(compiler, PRELUDE + main, folder / "bodies")
    faults = []
    for i, (page, code, expected) in enumerate(blocks):
        program = shared if i in bodies else build(compiler, code, folder / "program")
        printed = subprocess.check_output([program, str(i)], text=True)
        if UNTESTED.search(code):
            faults.append(f"{page.name} reads a result without a test in\n{code}")
        if printed != expected:
            faults.append(f"{page.name} shows\n{expected}but its code prints\n{printed}")
    print(len(blocks), "blocks of code")
    return faults


def console_faults(tool: str, page: Path, text: str) -> list[str]:
    faults = []
    for block in CONSOLE.findall(text):
        for call in block.split("$ dispatchplan ")[1:]:
            command, *lines = call.splitlines()
            pattern = "".join("(.*\n)*" if x == "..." else re.escape(x + "\n") for x in lines)
            printed = output_of(tool, *shlex.split(command))
            if not re.fullmatch(pattern, printed):
                faults.append(f"{page.name} shows\n{call}but the tool prints\n{printed}")
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compiler")
    parser.add_argument("tool")
    args = parser.parse_args()
    pages = {
        page: page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    }
    with tempfile.TemporaryDirectory() as folder:
        faults = code_faults(args.compiler, pages, Path(folder))
    for page, text in pages.items():
        faults += console_faults(args.tool, page, text)
        for language, code in EXCERPT.findall(text):
            if not any(code in example.read_text() for example in EXAMPLES[language]):
                faults.append(f"{page.name} shows\n{code}but no example has that")
    manual = "".join(text for page, text in pages.items() if page.name != "contributing.md")
    lines, words = manual.count("\n"), len(manual.split())
    print(f"The user's pages have {lines} lines and {words} words.")
    if lines > MOST_LINES or words > MOST_WORDS:
        faults.append(f"The limits are {MOST_LINES} lines and {MOST_WORDS} words.")
    print("\n".join(faults))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
