#!/usr/bin/env python3
"""Plants one fault at a time in a copy of the headers, and counts those that the tests catch.

A mutant changes a comparison, a constant or an operator, or drops a guard. The sample is seeded,
and a change to one line leaves the mutants of all other lines in it. Needs GoogleTest installed.

The tests are first compiled once, with a switch for each mutant, to find a test that fails. The
switch does not act on constant expressions, so a mutant counts as caught only if a test also fails
when it is compiled with that one change.
"""

import argparse
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from mutants import Mutant, mutants_of, with_switches

ROOT = Path(__file__).resolve().parents[3]
# The unit tests run under UBSan in CI too.
FLAGS = (
    "-std=c++17 -w -ferror-limit=0 -fsanitize-trap=all "
    "-fsanitize=array-bounds,shift,signed-integer-overflow,integer-divide-by-zero"
).split()
LINK = ["-lgtest_main", "-lgtest"]


@dataclass(frozen=True)
class Test:
    source: Path
    name: str
    seconds: float
    visits: dict[int, int]  # How often the test comes to the switch of each mutant.


def execute(*command: str | Path, seconds: float = 120) -> subprocess.CompletedProcess[str]:
    """Runs a command under limits on processor time and memory, since a mutant may never end."""
    limits = ["prlimit", f"--cpu={math.ceil(seconds)}", f"--as={4 << 30}", "--core=0"]
    return subprocess.run([*limits, *command], capture_output=True, text=True, errors="replace")


def succeeds(*command: str | Path, seconds: float = 120) -> bool:
    return execute(*command, seconds=seconds).returncode == 0


class Bench:
    """A snapshot of the headers and tests, with GoogleTest precompiled."""

    def __init__(self, folder: Path, compiler: str) -> None:
        self.folder = folder
        for name in "include", "tests", "examples", "docs", "bench":
            shutil.copytree(ROOT / name, folder / name, dirs_exist_ok=True)
        self.include = folder / "include"
        self.texts = {
            path.relative_to(self.include): path.read_text()
            for path in sorted(self.include.glob("**/*.hpp"))
        }
        self.sources = sorted(folder.glob("tests/unit/**/*_test.cpp"))
        tests = folder / "tests"
        self.compile = [compiler, *FLAGS, f"-I{tests}/unit", f'-DTESTS_DIR="{tests}"']
        if nvcc := shutil.which("nvcc"):
            cuda = Path(nvcc).resolve().parents[1]
            self.compile += ["-DHAVE_CUDA_CALCULATOR", f"-isystem{cuda}/include"]
        self.switched: dict[int, Mutant] = {}

    def precompiled(self, name: str, *flags: str) -> list[str]:
        """Precompiles GoogleTest, and gives the command that compiles a test with it."""
        header, output = self.folder / f"{name}.hpp", f"{self.folder}/{name}.pch"
        included = "gtest/gtest.h", "random", self.folder / "tests/checks/mutants/switch.hpp"
        header.write_text("".join(f"#include <{path}>\n" for path in included))
        command = [*self.compile, *flags]
        subprocess.run([*command, "-fpch-instantiate-templates", header, "-o", output], check=True)
        return [*command, "-include-pch", output]

    def plant(self, mutants: list[Mutant]) -> None:
        """Writes headers that have a switch for each mutant that compiles."""
        self.plain = self.precompiled("plain")
        self.switching = self.precompiled("switching", "-O1", "-Wno-c++11-narrowing")
        self.switched = dict(enumerate(mutants))
        every = self.folder / "every.cpp"
        every.write_text("".join(f"#include <{header}>\n" for header in self.texts))
        self.build(every, "-fsyntax-only")

    def build(self, source: Path, *flags: str) -> None:
        """Compiles a file with the switches. A mutant that does not compile loses its switch."""
        while True:
            mutants = dict(self.switched)
            with tempfile.TemporaryDirectory() as include:
                for header, text in self.texts.items():
                    own = {n: mutant for n, mutant in mutants.items() if mutant.header == header}
                    (include / header).parent.mkdir(parents=True, exist_ok=True)
                    (include / header).write_text(with_switches(text, own))
                done = execute(*self.switching, f"-I{include}", source, *flags)
            if done.returncode == 0:
                return
            faulty = re.findall(r"^mutant-(\d+):[\d:]+ error", done.stderr, re.M)
            if not faulty:
                sys.exit(done.stderr)
            for number in faulty:
                self.switched.pop(int(number), None)

    def tests_in(self, source: Path) -> list[Test]:
        """Builds a test file with the switches, and runs each of its tests without a mutant."""
        program = source.with_suffix("")
        self.build(source, "-o", str(program), *LINK)
        tests = []
        for suite, name in re.findall(r"^TEST\w*\((\w+),\s+(\w+)\)", source.read_text(), re.M):
            done = execute(program, f"--gtest_filter={suite}.{name}")
            if done.returncode != 0:
                sys.exit(f"{suite}.{name} fails even without a mutant:\n{done.stdout}")
            seconds = int(re.findall(r"\((\d+) ms total\)", done.stdout)[0]) / 1000
            visits = {int(n): int(c) for n, c in re.findall(r"visited (\d+) (\d+)", done.stdout)}
            tests.append(Test(source, f"{suite}.{name}", seconds, visits))
        return tests

    def failing_test(self, number: int, tests: list[Test]) -> Test | None:
        """Switches a mutant on, and runs the tests that come to it, the likeliest to fail first."""
        reaching = [test for test in tests if number in test.visits]
        reaching.sort(key=lambda test: (test.seconds + 0.005) / math.sqrt(test.visits[number]))
        for test in reaching:
            command = ["env", f"MUTANT={number}", str(test.source.with_suffix(""))]
            options = [f"--gtest_filter={test.name}", "--gtest_break_on_failure"]
            if not succeeds(*command, *options, seconds=1 + 3 * test.seconds):
                return test
        return None

    def likeliest_sources(self, mutant: Mutant) -> list[Path]:
        """Orders the test files by the names that they share with a mutant's line and path."""
        texts = {source: set(re.findall(r"\w+", source.read_text())) for source in self.sources}
        spread = Counter(word for words in texts.values() for word in words)
        names = set(re.findall(r"[a-z]\w+", mutant.line.partition("//")[0]))
        path = {mutant.header.stem, mutant.header.parent.name}

        def likeness(source: Path) -> float:
            shared = sum(1 / spread[word] for word in names & texts[source])
            return shared + len(path & {source.parent.name, *source.stem.split("_")}) / 2

        return sorted(self.sources, key=likeness, reverse=True)

    def outcome(self, mutant: Mutant, suspect: Test | None, files: int | None) -> str:
        """Compiles test files with one change in the headers, the suspect's file first."""
        trials = [(source, "*", 60.0) for source in self.likeliest_sources(mutant)[:files]]
        if suspect:
            trials.insert(0, (suspect.source, suspect.name, 2 + 20 * suspect.seconds))
        with tempfile.TemporaryDirectory() as scratch:
            include = shutil.copytree(self.include, Path(scratch) / "include")
            (include / mutant.header).write_text(mutant.applied_to(self.texts[mutant.header]))
            if not succeeds(*self.compile, "-fsyntax-only", include / mutant.header):
                return "invalid"
            program = Path(scratch) / "test"
            for source, names, seconds in trials:
                # A test that no longer compiles has failed a static_assert.
                if not succeeds(*self.plain, f"-I{include}", source, "-o", program, *LINK):
                    return "caught"
                options = [f"--gtest_filter={names}", "--gtest_break_on_failure"]
                if not succeeds(program, *options, seconds=seconds):
                    return "caught"
        return "survived"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=320, help="mutants to try")
    parser.add_argument("--seed", default="1")
    parser.add_argument(
        "--only", default="", help="a regular expression that a mutant's name must match"
    )
    parser.add_argument(
        "--files", type=int, help="recompile at most this many test files for a survivor"
    )
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--compiler", default="clang++-19", help="a Clang")
    args = parser.parse_args()

    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(args.jobs) as pool:
        bench = Bench(Path(folder).resolve(), args.compiler)
        every = [m for header, text in bench.texts.items() for m in mutants_of(header, text)]
        every = [mutant for mutant in every if re.search(args.only, mutant.name)]
        sample = sorted(every, key=lambda mutant: mutant.rank(args.seed))[: args.count]
        bench.plant(sample)
        tests = [test for found in pool.map(bench.tests_in, bench.sources) for test in found]
        unchanged = Mutant(Path("dispatchplan/core/config.hpp"), 0, 0, "", "no change")
        if bench.outcome(unchanged, None, None) != "survived":
            sys.exit("the tests fail even without a mutant")

        def judge(number: int) -> str:
            return bench.outcome(sample[number], bench.failing_test(number, tests), args.files)

        for mutant, outcome in zip(sample, pool.map(judge, range(len(sample))), strict=True):
            counts[outcome] += 1
            print(outcome, mutant.name, flush=True)
    valid = counts["caught"] + counts["survived"]
    print(f"{counts['caught']} of {valid} caught, from {len(every)} possible")
    return 0 if counts["caught"] >= 0.95 * valid else 1


if __name__ == "__main__":
    sys.exit(main())
