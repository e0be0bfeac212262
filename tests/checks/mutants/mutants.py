"""Lists the mutants of a header, and rewrites the header so that a variable switches them on."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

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

# The headers are formatted, so an angle bracket differs from a comparison by its spaces.
PUNCTUATION = re.compile(
    r"(?P<open>[(\[{]|(?<=\w)(?<!operator)<|(?<=template )<)"
    r"|(?P<other>->|\s>>?=?(?=\s)|operator>)"
    r"|(?P<close>[)\]}>])"
    r"|(?P<separator>[,;?]|\s:\s|\s(?:[-+*/%|&^]|<<)?=\s|\breturn\b)"
)
# A switch in a declaration could change which overload the compiler picks.
DECLARATION = re.compile(r"decltype|enable_if|template <|constexpr T \[\[|\]\]noexcept")


@dataclass(frozen=True)
class Mutant:
    header: Path  # The path is relative to include/.
    start: int
    end: int
    replacement: str
    line: str  # The line shows the change, as in `a [[< => <=]] b`.

    @property
    def name(self) -> str:
        return f"{self.header}: {self.line}"

    def rank(self, seed: str) -> bytes:
        return hashlib.sha256((seed + self.name).encode()).digest()

    def applied_to(self, text: str, first: int = 0, last: int | None = None) -> str:
        return text[first : self.start] + self.replacement + text[self.end : last]


@cache
def code_of(text: str) -> str:
    """Blanks out the comments, strings and directives, and keeps all else in its place."""
    return NOT_CODE.sub(lambda m: re.sub(r"[^\n]", "_", m[0]), text)


def mutants_of(header: Path, text: str) -> Iterator[Mutant]:
    code = code_of(text)
    edits = [(m, new) for old, new in SWAPS.items() for m in re.finditer(re.escape(old), code)]
    edits += [(m, str(int(m[0], 0) + 1)) for m in CONSTANT.finditer(code)]
    edits += [(m, ";") for m in GUARD.finditer(code)]
    for match, new in edits:
        start, end = match.span()
        before = text[text.rfind("\n", 0, start) + 1 : start]
        after = text[end : text.find("\n", end)]
        line = f"{before}[[{text[start:end].strip()} => {new.strip()}]]{after}"
        yield Mutant(header, start, end, new, " ".join(line.split()))


@cache
def expressions(text: str) -> list[tuple[int, int]]:
    """Gives the stretches between separators, at each depth of brackets, the inner ones first."""
    found, starts = [], [0]
    for mark in PUNCTUATION.finditer(code_of(text)):
        if mark.lastgroup == "open":
            starts.append(mark.end())
        elif mark.lastgroup != "other":
            found.append((starts.pop(), mark.start()))
            if mark.lastgroup == "separator":
                starts.append(mark.end())
    return found


def with_switches(text: str, mutants: dict[int, Mutant]) -> str:
    """Turns the expression around each mutant into `MUTANT(number) ? (changed) : (original)`.

    A compiler error in a changed expression is reported in the file "mutant-<number>".
    """
    insertions = []  # Each has a place, an order among those at that place, and a text.
    for number, mutant in mutants.items():
        first, last = mutant.start, mutant.end
        if mutant.replacement == ";":
            # A guard that continues an expression cannot be dropped.
            if code_of(text)[:first].rstrip("_ \n").endswith((";", "{", "}", ")", "else")):
                insertions.append((first, -last, f"if (MUTANT({number})) {{}} else "))
        elif not DECLARATION.search(mutant.line):
            if not mutant.replacement.isdigit():
                first, last = next((a, b) for a, b in expressions(text) if a <= first and last <= b)
            switch = f"(MUTANT({number}) ? ({mutant.applied_to(text, first, last)}\n) : ("
            insertions += [
                (first, -last, f'\n#line 1 "mutant-{number}"\n{switch}\n#line 1 "original"\n'),
                (last, -len(text), "\n))"),
            ]
    for place, _, insertion in sorted(insertions, reverse=True):
        text = text[:place] + insertion + text[place:]
    return text
