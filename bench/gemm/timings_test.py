"""Test that each spelling of a timings file is read right, or refused with its line and cause."""

import gzip
import re
import tempfile
import unittest
from pathlib import Path

from model import Timings, read_timings

CLEAN = """m,n,k,tile_m,tile_n,tile_k,stages,warps,registers,shared_bytes,split_k,us,note
1,2304,768,16,32,128,4,2,64,36864,1,4.69,a
1,2304,768,16,32,128,4,2,72,36864,2,1234.5,
1,2304,768,64,64,32,3,8,0,16000,1,7,b
"""
TABLE = [line.split(",") for line in CLEAN.splitlines()]


def joined(table: list[list[str]], delimiter: str = ",") -> str:
    return "".join(delimiter.join(row) + "\n" for row in table)


def read(content: str | bytes, name: str = "timings.csv") -> Timings:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_timings(path, "bf16")


class TimingsFile(unittest.TestCase):
    def assert_clean(self, timings: Timings) -> None:
        self.assertEqual(timings.shapes.tolist(), [[1, 2304, 768]])
        self.assertEqual(
            timings.kernels[0, :, :7].tolist(),
            [[16, 32, 128, 4, 64, 64, 36864], [64, 64, 32, 3, 256, 0, 16000]],
        )
        self.assertEqual(str(timings.us.tolist()), "[[[4.69, 1234.5], [7.0, nan]]]")

    def test_spellings_give_the_clean_result(self) -> None:
        spellings: dict[str, str | bytes] = {
            "clean": CLEAN,
            "reversed columns": joined([row[::-1] for row in TABLE]),
            "index column": joined([[str(i or ""), *row] for i, row in enumerate(TABLE)]),
            "decimal commas": joined(TABLE, ";").replace(".", ","),
            "quoted cells": joined([[f'"{cell}"' for cell in row] for row in TABLE]),
            "spaces": joined(TABLE, " , "),
            "title": "Timings, m by n; H100\n\n" + CLEAN,
            "rules": CLEAN.replace("a\n", "a\n  \n,,,\n---,---\n# Warm.\n"),
            "repeated header": CLEAN.replace("a\n", "a\n" + joined(TABLE[:1])),
            "capitals": CLEAN.upper().replace("_", " "),
            "floats": CLEAN.replace("768", "768.0").replace("2304", "2.304000e+03"),
            "Excel UTF-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
            "Excel UTF-16": joined(TABLE, "\t").encode("utf-16"),
            "Windows-1252": CLEAN.replace(",us", ",µs").encode("cp1252"),
        }
        for name, content in spellings.items():
            with self.subTest(name):
                self.assert_clean(read(content))
        self.assert_clean(read(gzip.compress(CLEAN.encode()), "timings.csv.gz"))

    def test_faults_name_their_line_and_cause(self) -> None:
        faults = [
            (CLEAN.replace("1234.5", time), f"line 3: us is '{time.strip(chr(34))}'")
            for time in ("0", "-1", "nan", "inf", "", "5 ms", '"1,234"', '"1,234.5"')
        ]
        faults += [
            (CLEAN.replace("16000", size), f"line 4: shared_bytes is '{size.strip(chr(34))}'")
            for size in ("16.000", '"16,000"', "1.5", "-1", "1.6E+04", "9" * 20)
        ]
        faults += [
            ("", "line 1: a header must name"),
            (joined(TABLE[1:]), "line 1: a header must name"),
            (joined(TABLE[:1]), "line 1: no rows"),
            (CLEAN.replace("warps", "threads"), "line 1: the header needs one column warps"),
            (CLEAN.replace("note", "us"), "line 1: the header needs one column us, and has 2"),
            (CLEAN.replace("4.69", "4,69"), "line 2: the row has 14 cells"),
            (joined(TABLE, ";").replace("4.69", "4,69"), "line 3: us is '1234.5'"),
            (CLEAN.replace("16000,1", "16000,0"), "line 4: split_k is '0'"),
            (CLEAN.replace("16000,1", "16000,2"), "line 2: this shape has no time"),
        ]
        for content, message in faults:
            with self.subTest(message), self.assertRaisesRegex(ValueError, re.escape(message)):
                read(content)
