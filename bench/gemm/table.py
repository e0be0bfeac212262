"""Read a CSV file by the names of its columns, however a spreadsheet has saved it."""

import csv
import lzma
import re
import zlib
from collections import Counter
from dataclasses import dataclass
from operator import eq
from pathlib import Path

import charset_normalizer
import numpy as np


def fault(path: Path, line: int, cause: str) -> ValueError:
    return ValueError(f"{path}, line {line}: {cause}")


@dataclass(frozen=True)
class Row:
    """One line of a table. Each reader raises a ValueError that names the line and the cause."""

    path: Path
    line: int
    cells: dict[str, str]

    def error(self, cause: str) -> ValueError:
        return fault(self.path, self.line, cause)

    def count(self, column: str, least: int = 1) -> int:
        """Read a whole number. "16.000" is refused, since it may mean 16 or 16000."""
        text = self.cells[column]
        if text.startswith("#"):
            raise self.error(f"{column} is {text!r}; to leave the row out, start it with '# '")
        is_plain = re.fullmatch(r"\d+([.,](0{1,2}|0{4,}))?|\d(\.\d{6,})?[eE]\+?\d\d?", text)
        number = float(text.replace(",", ".")) if is_plain else -1.0
        if not (least <= number < 2**31 and number.is_integer()):
            raise self.error(
                f"{column} is {text!r}, but must be a whole number from {least} to 2^31 - 1, "
                "without separators between its digits"
            )
        return int(number)

    def time(self, column: str, mark: str) -> float:
        """Read a time above zero, whose decimal mark is `mark`."""
        text = self.cells[column]
        is_plain = re.fullmatch(rf"(\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?\d\d?)?", text)
        number = float(text.replace(",", ".")) if is_plain else 0.0
        if number == 0:
            raise self.error(
                f"{column} is {text!r}, but must be a time above 0, with '{mark}' as its decimal "
                "mark and without a unit or other separators; delete a row that has no time"
            )
        return number


def decimal_mark(rows: list[Row], column: str) -> str:
    """Give "," if some number can only have a decimal comma. "1,234" alone proves nothing."""
    proof = re.compile(r"(0|\d{4,}),\d+|\d+,(\d\d?|\d{4,})")
    return "," if any(proof.fullmatch(row.cells[column]) for row in rows) else "."


def column_name(cell: str) -> str:
    """Give the plain form of a header's cell, so that "Tile M" is tile_m and "µs" is us."""
    return re.sub(r"[\s-]+", "_", cell.lstrip("# ").strip().casefold()).replace("μ", "u")


def read_lines(path: Path) -> list[str]:
    """Read a text file, plain or compressed. If it ends in a line break, its last line is empty."""
    with np.lib.npyio.DataSource().open(str(path.resolve()), "rb") as file:
        try:
            content = file.read()
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            raise ValueError(f"{path} is cut short or damaged: {error}") from error
    text = charset_normalizer.from_bytes(
        content, threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    return re.split(r"\r\n?|\n", str(text or ""))


def is_comment(cells: list[str], header: list[str], least_cells: int) -> bool:
    """Tell a comment from a row whose first cell starts with "#", such as "#N/A" or the id "#2"."""
    if not cells[0].startswith("#"):
        return False
    is_commented_out = re.match(r"#+\s", cells[0]) is not None and header[0] != "config"
    return is_commented_out or sum(map(bool, cells)) < least_cells


def ending(cells: list[str]) -> tuple[int, int | str]:
    """Give a row's length, and the number of decimals of its last cell, or else that cell."""
    whole, *decimals = re.split("[.,]", cells[-1], maxsplit=1)
    return len(cells), len(decimals[0]) if decimals else whole


def check_whole(
    path: Path, rows: dict[int, list[str]], header: list[str], read: set[str], end: int
) -> None:
    """Refuse a row that may be cut short before the end of the last column in `read`.

    Some programs leave out the empty cells at the end of a row, or the line break after the last
    line, `end`. So those are signs of a cut only if no other row ends in the same way.
    """
    needed = max(place for place, name in enumerate(header, 1) if name in read)
    lengths = Counter(map(len, rows.values()))
    for line, cells in rows.items():
        if len(cells) > needed:
            continue
        if len(cells) < len(header) and lengths[len(cells)] == 1:
            raise fault(
                path,
                line,
                f"the row ends after {len(cells)} of {len(header)} cells, so it may be cut short; "
                "delete it, or if it is whole, add its empty cells",
            )
        if line == end and list(map(ending, rows.values())).count(ending(cells)) == 1:
            raise fault(
                path,
                line,
                f"the file ends in {cells[-1]!r} without a line break, so it may be cut short; "
                "delete the row, or if it is whole, add the line break",
            )


def find_header(path: Path, lines: list[str], required: list[str]) -> int:
    """Give the index of the line that names the most required columns."""
    named = [sum(name in column_name(line) for name in required) for line in lines[:100]]
    if 2 * max(named) <= len(required):
        raise fault(path, 1, f"a header must name the columns {', '.join(required)}")
    start = named.index(max(named))
    for line, text in enumerate(lines[:start], 1):
        numbers = re.findall(r"""(?:^|[,;\t|])[ "]*[\d.]+[ "]*(?=[,;\t|]|$)""", text)
        if 2 * len(numbers) > len(required) and not text.startswith("#"):
            raise fault(path, line, f"this row is above the header, which is on line {start + 1}")
    return start


def read_table(path: Path, required: list[str], optional: list[str]) -> list[Row]:
    """Read the rows below the header, without empty lines, rules, comments and repeated headers."""
    lines = read_lines(path)
    start = find_header(path, lines, required)
    rows, line = {}, start + 1
    try:
        delimiter = csv.Sniffer().sniff(lines[start], ",;\t|").delimiter
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
        header = [column_name(cell) for cell in next(reader)]
        for name in required + optional:
            if header.count(name) > 1 or (name in required and name not in header):
                raise csv.Error(f"the header needs one column {name}, and has {header.count(name)}")
        for cells in reader:
            line = start + reader.line_num
            is_rule = re.fullmatch(r"[-=_*+:`\s]*", "".join(cells))
            is_header = all(map(eq, map(column_name, cells), header))
            if is_rule or is_header or is_comment(cells, header, len(required)):
                continue
            if "".join(cells[len(header) :]).strip():
                raise csv.Error(f"the row has {len(cells)} cells, but the header has {len(header)}")
            rows[line] = [cell.strip() for cell in cells]
    except csv.Error as error:
        raise fault(path, line, str(error)) from error
    if not rows:
        raise fault(path, start + 1, "no rows follow the header")
    check_whole(path, rows, header, {*required, *optional}, len(lines))
    padding = [""] * len(header)
    return [
        Row(path, line, dict(zip(header, cells + padding, strict=False)))
        for line, cells in rows.items()
    ]
