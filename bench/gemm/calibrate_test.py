"""Test the calibrator as its user runs it: one command, whose output is pasted into a program."""

import lzma
import os
import re
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
from calibrate import cross_validate, fit, free_constants
from model import HERE, Model, load_library
from timings import read_timings

SM90 = HERE / "timings" / "h100-cutlass-sm90.csv.xz"
# CTest sets GEMM_MODEL to the library built from model.cpp, so that two tests need not compile it.
BUILT = os.environ.get("GEMM_MODEL")


class Calibrate(unittest.TestCase):
    def test_one_command_ends_with_code_that_compiles(self) -> None:
        header, *rows = lzma.decompress(SM90.read_bytes()).decode().splitlines()
        kept = [row for row in rows if ",4096,4096," in row or ",576,7168," in row]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "mine.csv").write_text("\n".join([header, *kept]))
            command = [sys.executable, "-B", str(HERE / "calibrate.py"), "--bf16", "mine.csv"]
            command += [
                "--device",
                "sm_90",
                "--set",
                "cores=114",
                "--set",
                "specialized.lock_ns=900",
            ]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
        self.assertIn("fold 2 of 2", done.stderr)
        scores, code = done.stdout.split("\n\n")
        self.assertRegex(scores, r"cross-validated, 2 folds.*\n  mine +21 +22 +0\.\d+")
        self.assertIn("options.model.rates.cores = 114;", code)
        self.assertIn("options.model.specialized.lock_ns = 900;", code)
        self.assertIsNone(re.search("multistage|constants|slice_ns", code))

        program = "#include <dispatchplan/ops/gemm/choose.hpp>\n"
        program += f"void paste(const dispatchplan::Policy& policy) {{ {code} }}"
        compiler = shlex.split(os.environ.get("CXX") or "c++")
        flags = ["-std=c++17", "-fsyntax-only", f"-I{HERE.parents[1] / 'include'}", "-xc++", "-"]
        subprocess.run(compiler + flags, input=program, text=True, check=True)

    def test_check_fails_below_its_targets(self) -> None:
        command = [sys.executable, "-B", str(HERE / "calibrate.py"), "--check", "--score"]
        command += [BUILT] if BUILT else []
        command += ["--device", "h100", "--bf16", str(HERE / "timings" / "h100-bf16.csv.xz")]
        done = subprocess.run(
            [*command, "--set", "stall_percent=0"], capture_output=True, text=True
        )
        self.assertEqual(done.returncode, 1)
        self.assertIn("below target", done.stdout)

    def test_bad_input_gets_one_line(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "cut.csv.xz").write_bytes(SM90.read_bytes()[:5000])
            for words, cause in (
                ("--bf16 cut.csv.xz", "cut.csv.xz is cut short or damaged"),
                ("--bf16 --score", "--bf16: expected one argument"),
                ("--bf16 cut.csv.xz --score --folds 2", "takes no --folds"),
                ("--bf16 cut.csv.xz --no-options", "use --score"),
                ("--bf16 cut.csv.xz --least 1 1 1 1 1", "at most 4"),
            ):
                command = [sys.executable, "-B", str(HERE / "calibrate.py"), "--device", "h100"]
                command += words.split()
                done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertRegex(done.stderr, rf"\Acalibrate.py: error: .*{cause}.*\n\Z")

    def test_fits(self) -> None:
        model = Model(load_library(Path(BUILT) if BUILT else None), "h100")
        shipped = dict(model.values)
        timings = read_timings(SM90, "bf16")
        guesses = free_constants(model, [timings], set())

        with self.subTest("a fit does not see the shipped constants, and comes near them"):
            model.values.update(dict.fromkeys(guesses, 1))
            fit(model, [timings], guesses)
            for name in guesses:
                self.assertAlmostEqual(model.values[name] / shipped[name], 1, delta=0.25, msg=name)

        with self.subTest("a fold's constants do not depend on the times of its own weight"):
            two = timings.select(np.isin(timings.shapes[:, 1], (576, 28672)))
            fitted = []
            for factor in (1, 3):
                two.us[two.shapes[:, 1] == 28672] *= factor
                cross_validate(model, [two], guesses, 2)  # The last fold leaves out N = 28672.
                fitted.append(dict(model.values))
            self.assertEqual(fitted[0], fitted[1])
