"""Read a CSV file by the names of its columns, however a spreadsheet has saved it."""

import csv
import re
from dataclasses import dataclass
from operator import eq
from pathlib import Path

import charset_normalizer
import numpy as np


@dataclass(frozen=True)
class Row:
    """One line of a table. Each reader raises a ValueError that names the line and the cause."""

    path: Path
    line: int
    cells: dict[str, str]

    def error(self, cause: str) -> ValueError:
        return ValueError(f"{self.path}, line {self.line}: {cause}")

    def count(self, column: str, least: int = 1) -> int:
        """Read a whole number. "16.000" is refused, since it may mean 16 or 16000."""
        text = self.cells[column]
        is_plain = re.fullmatch(r"\d+([.,](0{1,2}|0{4,}))?|\d(\.\d{6,})?[eE]\+?\d\d?", text)
        number = float(text.replace(",", ".")) if is_plain else -1.0
        if not (least <= number < 2**31 and number.is_integer()):
            raise self.error(
                f"{column} is '{text}', but must be a whole number from {least} to 2^31 - 1, "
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
                f"{column} is '{text}', but must be a time above 0, with '{mark}' as its decimal "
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


def read_table(path: Path, required: list[str], optional: list[str]) -> list[Row]:
    """Read the rows below the header, which is the line that names the most required columns.

    The file may be compressed. Empty lines, rules, comments and repeats of the header are skipped.
    """
    with np.lib.npyio.DataSource().open(str(path.resolve()), "rb") as file:
        text = charset_normalizer.from_bytes(
            file.read(), threshold=1, cp_isolation=["utf_8", "utf_16", "cp1252"]
        ).best()
    lines = re.split(r"\r\n?|\n", str(text or ""))
    named = [sum(name in column_name(line) for name in required) for line in lines[:100]]
    if 2 * max(named) <= len(required):
        raise ValueError(f"{path}, line 1: a header must name the columns {', '.join(required)}")
    start = named.index(max(named))

    rows, line = [], start + 1
    try:
        delimiter = csv.Sniffer().sniff(lines[start], ",;\t|").delimiter
        reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
        header = [column_name(cell) for cell in next(reader)]
        for name in required + optional:
            if header.count(name) > 1 or (name in required and name not in header):
                raise csv.Error(f"the header needs one column {name}, and has {header.count(name)}")
        for cells in reader:
            line = start + reader.line_num
            is_rule = re.fullmatch(r"[-=_*+:\s]*", "".join(cells))
            is_header = not is_rule and all(map(eq, map(column_name, cells), header))
            is_comment = cells and cells[0].startswith("#") and header[0] != "config"
            if is_rule or is_header or is_comment:
                continue
            if "".join(cells[len(header) :]).strip():
                raise csv.Error(f"the row has {len(cells)} cells, but the header has {len(header)}")
            padded = [cell.strip() for cell in cells] + [""] * len(header)
            rows.append(Row(path, line, dict(zip(header, padded, strict=False))))
    except csv.Error as error:
        raise ValueError(f"{path}, line {line}: {error}") from error
    if not rows:
        raise ValueError(f"{path}, line {start + 1}: no rows follow the header")
    return rows
