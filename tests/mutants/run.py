#!/usr/bin/env python3
"""Plants one fault at a time in a copy of the headers, and counts those that the tests catch.

A mutant changes a comparison, a constant or an operator, or drops a guard. The sample is seeded,
and a change to one line leaves the mutants of all other lines in it. Needs GoogleTest installed.
"""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SWAPS = {
    " < ": " <= ", " <= ": " < ", " > ": " >= ", " >= ": " > ", " == ": " != ", " != ": " == ",
    " && ": " || ", " || ": " && ", " + ": " - ", " - ": " + ",
    "smaller(": "larger(", "larger(": "smaller(",
}  # fmt: skip
NOT_CODE = re.compile(
    r'R"\(.*?\)"|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])+\'|//[^\n]*|^#[^\n]*', re.S | re.M
)
# A default of 0 that a planner overwrites, or the length of an array, decides nothing.
CONSTANT = re.compile(r"(?<![\w.\[])(?:0x[0-9a-f]+|[1-9]\d*|(?<! = )0)(?![\w.])")
GUARD = re.compile(r"^ +(?:checks_?\.|(?:detail::)?check_)\w+\([^;{]*\);", re.M)


@dataclass(frozen=True)
class Mutant:
    header: Path  # Under include/.
    start: int
    end: int
    replacement: str
    name: str


def mutants_of(header: Path) -> Iterator[Mutant]:
    text = (ROOT / "include" / header).read_text()
    code = NOT_CODE.sub(lambda m: re.sub(r"[^\n]", "_", m[0]), text)
    edits = [(m, new) for old, new in SWAPS.items() for m in re.finditer(re.escape(old), code)]
    edits += [(m, str(int(m[0], 0) + 1)) for m in CONSTANT.finditer(code)]
    edits += [(m, ";") for m in GUARD.finditer(code)]
    for match, new in edits:
        start, end = match.span()
        before = text[text.rfind("\n", 0, start) + 1 : start]
        after = text[end : text.find("\n", end)]
        line = f"{before}[[{text[start:end].strip()} => {new.strip()}]]{after}"
        yield Mutant(header, start, end, new, f"{header}: {' '.join(line.split())}")


def succeeds(*command: str | Path) -> bool:
    try:
        return subprocess.run(command, capture_output=True, timeout=60).returncode == 0
    except subprocess.TimeoutExpired:
        return False


class Bench:
    """A snapshot of the headers and tests, with GoogleTest precompiled."""

    def __init__(self, folder: Path, compiler: str, flags: list[str]) -> None:
        self.folder = folder
        shutil.copytree(ROOT / "include", folder / "include")
        shutil.copytree(ROOT / "tests", folder / "tests")
        self.compile = [
            compiler,
            "-std=c++17",
            "-w",
            f"-I{folder}/tests",
            f'-DTESTS_DIR="{folder}/tests"',
            *flags,
        ]
        (folder / "gtest.hpp").write_text("#include <gtest/gtest.h>\n#include <random>\n")
        subprocess.run(
            [
                *self.compile,
                "-fpch-instantiate-templates",
                folder / "gtest.hpp",
                "-o",
                folder / "gtest.pch",
            ],
            check=True,
        )
        self.includes = {
            test: self.headers_in(test) for test in sorted(folder.glob("tests/**/*_test.cpp"))
        }

    def headers_in(self, test: Path) -> set[Path]:
        rule = subprocess.check_output(
            [*self.compile, f"-I{self.folder}/include", "-MM", test], text=True
        )
        return {Path(word).resolve() for word in rule.split()}

    def tests_for(self, header: Path) -> list[Path]:
        """The tests that include a header, the likeliest to catch its mutants first."""
        words = {header.stem, header.parent.name}
        tests = [
            test for test, seen in self.includes.items() if self.folder / "include" / header in seen
        ]
        return sorted(
            tests, key=lambda t: (-len(words & {t.parent.name, *t.stem.split("_")}), len(t.stem))
        )

    def outcome(self, mutant: Mutant) -> str:
        with tempfile.TemporaryDirectory() as scratch:
            include = shutil.copytree(self.folder / "include", Path(scratch) / "include")
            text = (include / mutant.header).read_text()
            (include / mutant.header).write_text(
                text[: mutant.start] + mutant.replacement + text[mutant.end :]
            )
            if not succeeds(*self.compile, "-fsyntax-only", include / mutant.header):
                return "invalid"
            program = Path(scratch) / "test"
            build: list[str | Path] = [
                *self.compile,
                "-include-pch",
                self.folder / "gtest.pch",
                f"-I{include}",
                "-o",
                program,
            ]
            for test in self.tests_for(mutant.header):
                # A test that no longer compiles has failed a static_assert.
                if not succeeds(*build, test, "-lgtest_main", "-lgtest") or not succeeds(
                    program, "--gtest_fail_fast"
                ):
                    return "caught"
            return "survived"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=320, help="mutants to try")
    parser.add_argument("--seed", default="1")
    parser.add_argument(
        "--only", default="", help="a regular expression that a mutant's name must match"
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--compiler", default="clang++-19", help="a Clang")
    args = parser.parse_args()
    headers = sorted(path.relative_to(ROOT / "include") for path in ROOT.glob("include/**/*.hpp"))
    every = [m for header in headers for m in mutants_of(header) if re.search(args.only, m.name)]
    sample = sorted(every, key=lambda m: hashlib.sha256((args.seed + m.name).encode()).digest())[
        : args.count
    ]
    nvcc = shutil.which("nvcc")
    flags = (
        ["-DHAVE_CUDA_CALCULATOR", f"-isystem{Path(nvcc).resolve().parents[1]}/include"]
        if nvcc
        else []
    )

    counts = {"caught": 0, "survived": 0, "invalid": 0}
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(args.jobs) as pool:
        bench = Bench(Path(folder).resolve(), args.compiler, flags)
        unchanged = Mutant(Path("dispatchplan/core/config.hpp"), 0, 0, "", "no change")
        if bench.outcome(unchanged) != "survived":
            sys.exit("the tests fail even without a mutant")
        for mutant, outcome in zip(sample, pool.map(bench.outcome, sample), strict=True):
            counts[outcome] += 1
            print(outcome, mutant.name, flush=True)
    valid = counts["caught"] + counts["survived"]
    print(f"{counts['caught']} of {valid} caught, from {len(every)} possible")
    return 0 if counts["caught"] >= 0.95 * valid else 1


if __name__ == "__main__":
    sys.exit(main())
