"""Test that each spelling of a timings file is read right, or refused with its line and cause."""

import bz2
import gzip
import lzma
import re
import sys
import tempfile
import unittest
from itertools import product
from pathlib import Path

from timings import Timings, read_timings

sys.path.append(str(Path(__file__).resolve().parents[1] / "splits"))
from split_timings import read_shapes  # noqa: E402

CLEAN = """m,n,k,tile_m,tile_n,tile_k,stages,warps,registers,shared_bytes,split_k,us,note
1,2304,768,16,32,128,4,2,64,36864,1,4.69,a
1,2304,768,16,32,128,4,2,72,36864,2,1234.5,
1,2304,768,64,64,32,3,8,0,16000,1,7,b
"""
DESCRIBED = """m,n,k,tile_m,tile_n,tile_k,stages,warps,registers,shared_bytes,split_k,us,\
config,split_mode,schedule,cluster_m,cluster_n,swap_ab
1,256,768,64,64,64,4,12,168,9000,1,10,one,none,pingpong,2,1,1
1,256,768,64,64,64,4,12,168,9000,1,20,two,none,cooperative,1,1,0
1,256,768,64,64,64,4,12,168,9000,2,8,two,serial,cooperative,1,1,0
1,256,768,64,64,64,4,12,168,9000,1,4,two,streamk,cooperative,1,1,0
1,256,768,64,64,64,4,12,168,9000,1,16,twin,none,cooperative,1,1,0
"""
TABLE = [line.split(",") for line in CLEAN.splitlines()]


def joined(table: list[list[str]], delimiter: str = ",") -> str:
    return "".join(delimiter.join(row) + "\n" for row in table)


def read(content: str | bytes, name: str = "timings.csv") -> Timings:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_timings(path, "bf16")


def outcome(content: str | bytes) -> str | None:
    """Give all that is read from a file, or None if it is refused."""
    try:
        return repr(read(content))
    except ValueError:
        return None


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
            "a row commented out": CLEAN + "# " + joined(TABLE[2:3]),
            "a padded comment": CLEAN + "#Warm" + "," * 12 + "\n",
            "ids with #": joined([[f"#{i}" if i else "id", *row] for i, row in enumerate(TABLE)]),
            "no empty cells at the end": CLEAN.replace(",b\n", "\n").replace(",\n", "\n"),
            "no last line break": CLEAN.rstrip(),
            "no line break after a time": joined([r[:12] for r in TABLE]).replace(",7\n", ",7.0"),
            "Markdown fence": f"```csv\n{CLEAN}```\n",
            "capitals": CLEAN.upper().replace("_", " "),
            "floats": CLEAN.replace("768", "768.0").replace("2304", "2.304000e+03"),
            "Excel UTF-8": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
            "Excel UTF-16": joined(TABLE, "\t").encode("utf-16"),
            "Windows-1252": CLEAN.replace(",us", ",µs").encode("cp1252"),
        }
        for name, content in spellings.items():
            with self.subTest(name):
                self.assert_clean(read(content))

    def test_kernels_with_one_tile_stay_apart(self) -> None:
        typed = DESCRIBED.replace("pingpong,2,1,1", "Ping-Pong,2,,TRUE").replace("mk", "m-K")
        for timings in map(read, (DESCRIBED, typed)):
            self.assertEqual(timings.ids, ["one", "twin", "two"])
            self.assertEqual(
                timings.kernels[0, :, 7:].tolist(),
                [[2, 2, 1, 2, 1], [3, 2, 0, 1, 1], [3, 1, 0, 1, 1]],
            )
            # The stream-K row is the best time, though no choice can name it.
            self.assertEqual(timings.shares()[0].tolist(), [[0.4, 0.4], [0.25, 0.25], [0.2, 0.5]])

    def test_each_kind_of_split_is_scored_by_itself(self) -> None:
        both = DESCRIBED.replace("1,4,two,streamk", "2,5,two,parallel")
        parallel, serial = read(both).by_kind()
        self.assertEqual(parallel.shares()[0].max(axis=1).tolist(), [0.5, 5 / 16, 1])
        self.assertEqual(serial.shares()[0].max(axis=1).tolist(), [0.8, 0.5, 1])

    def test_a_cut_never_changes_a_row(self) -> None:
        """Cut a file at every byte. What is still accepted must equal some whole lines of it."""
        lines = joined(TABLE).replace(",7,", ",17.25,").replace("34.5", "34.50").splitlines()
        table = [line.split(",") for line in lines]
        files = {
            "a note last": joined(table),
            "the time last": joined([row[:12] for row in table]),
            "no notes": joined([table[0], *(row[:12] for row in table[1:])]),
            "a count last": joined([[*row[:9], *row[10:12], row[9]] for row in table]),
            "optional columns last": DESCRIBED,
            "quoted": joined([[f'"{cell}"' for cell in row[:12]] for row in table]),
        }
        for (name, text), encoding in product(files.items(), ("utf-8", "utf-16")):
            lines = text.splitlines(keepends=True)
            starts = ("".join(lines[:count]) for count in range(2, len(lines) + 1))
            whole = {outcome(start) for start in starts}
            content = text.encode(encoding)
            with self.subTest(name, encoding=encoding):
                self.assertIsNotNone(outcome(content))
                cuts = {outcome(content[:size]) for size in range(len(content))}
                self.assertEqual(cuts - whole, {None} - whole)

    def test_a_damaged_archive_is_named(self) -> None:
        plain = CLEAN.encode()
        files = {"gz": gzip.compress(plain), "xz": lzma.compress(plain), "bz2": bz2.compress(plain)}
        for suffix, packed in files.items():
            name = f"timings.csv.{suffix}"
            self.assert_clean(read(packed, name))
            damaged = [packed[:size] for size in range(1, len(packed))] + [plain]
            damaged += [packed[:at] + b"\xff" * 8 + packed[at + 8 :] for at in (0, 10, 90)]
            for content in damaged:
                with self.assertRaisesRegex(ValueError, f"{name} is cut short or damaged"):
                    read(content, name)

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
            (CLEAN + joined(TABLE[2:3]), "line 5: this row is a duplicate of line 3"),
            (DESCRIBED.replace("twin", "two"), "line 6: this row is a duplicate of line 3"),
            (DESCRIBED.replace("config", "note"), "line 6: this row is a duplicate of line 3"),
            (DESCRIBED.replace("twin", "one"), "line 6: the kernel one has another tile"),
            (DESCRIBED.replace("twin", ""), "line 6: config is empty"),
            (DESCRIBED.replace("pingpong", "fast"), "line 2: schedule is 'fast'"),
            (DESCRIBED.replace("2,1,1", "2,1,2"), "line 2: swap_ab is '2'"),
            (DESCRIBED.replace("serial", "none"), "line 4: split_k is 2, but split_mode is none"),
            (CLEAN.replace("a\n1", "a\n#N/A"), "line 3: m is '#N/A'"),
            (CLEAN.replace("a\n1", "a\n#1"), "line 3: m is '#1'; to leave the row out"),
            (CLEAN.replace("34.5,", ""), "line 3: the row ends after 12 of 13 cells"),
            (CLEAN.replace(",b", ""), "line 4: the row ends after 12 of 13 cells"),
            (joined([TABLE[2], *TABLE[:2], TABLE[3]]), "line 1: this row is above the header"),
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


class AttentionFile(unittest.TestCase):
    TEXT = b"""heads,kv_heads,head_dim,key_tile,threads,registers,shared_bytes,lengths,\
keys_per_split,us,us_again
9,3,64,128,128,141,71680,200 100,128,18.01,18.00
9,3,64,128,128,141,71680,200 100,256,27.85,
"""

    def read(self, content: bytes, name: str) -> list[dict[int, float]]:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, name).write_bytes(content)
            return [times.curves[0] for times in read_shapes(Path(folder, name)).values()]

    def test_every_cut_is_refused(self) -> None:
        files = {"a.csv": self.TEXT.rstrip(), "a.csv.xz": lzma.compress(self.TEXT)}
        for name, content in files.items():
            self.assertEqual(self.read(content, name), [{128: 18.01, 256: 27.85}])
            for size in range(len(content)):
                with self.assertRaisesRegex(ValueError, name):
                    self.read(content[:size], name)

    def test_faults_name_their_file(self) -> None:
        for content, name, message in (
            (self.TEXT, "a.csv.xz", "a.csv.xz is cut short or damaged"),
            (self.TEXT.partition(b"\n")[2], "a.csv", "a.csv must hold the header"),
            (self.TEXT.replace(b"27.85", b"nan"), "a.csv", "a.csv, line 3: .* time above 0"),
        ):
            with self.assertRaisesRegex(ValueError, message):
                self.read(content, name)
