"""An input file as sections of rows, each row remembering its line in the user's file."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

LARGEST = 1e20  # far above any real value, and low enough that the solver's powers stay finite
_WORD = re.compile(r'"([^"]*)"?|([^ \t]+)')
_LONE_RETURN = re.compile(r"\r[^\r\n]")
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_ODD_NUMBER = re.compile(r"[-+]?(nan(\(\w*\))?|inf(inity)?|0x[\da-f.p+-]+)", re.IGNORECASE)
_LIKE_A_NUMBER = re.compile(r"[^\w<]*\d")  # < starts the placeholder of a file
# SWMM recognises a section by the start of its name.
_STEMS = (
    "TITLE OPTION FILE RAINGAGE TEMPERATURE EVAP SUBCATCHMENT JUNC OUTFALL STORAGE DIVIDER CONDUIT "
    "PUMP ORIFICE WEIR OUTLET CONTROL POLLUT LANDUSE RDII HYDROGRAPH CURVE TIMESERIES REPORT "
    "COORDINATE VERTICES POLYGON LABEL SYMBOL BACKDROP TAG PROFILE MAP LID_USAGE ADJUST EVENT "
    "XSECT TRANSECT LOSS INFLOW TREATMENT GROUNDWATER STREET INLET_USAGE INLET"
)


class Row(NamedTuple):
    words: tuple[str, ...]
    line: int = 0  # 0 for a row of ours

    def word(self, position: int) -> str:
        return self.words[position] if position < len(self.words) else ""

    def says(self, position: int, keyword: str) -> bool:
        """Match a keyword as SWMM does: by its start, in any letter case."""
        return self.word(position).upper().startswith(keyword)

    def with_word(self, position: int, word: str) -> "Row":
        return Row((*self.words[:position], word, *self.words[position + 1 :]), self.line)


@dataclass(frozen=True, eq=False)
class Section:
    name: str
    rows: tuple[Row, ...]
    line: int = 0

    @cached_property
    def stem(self) -> str:
        return _stem(self.name)

    @cached_property
    def text(self) -> str:
        lines = (" ".join(map(spell, row.words)) for row in self.rows)
        return "\n".join([f"[{self.name}]", *lines, ""])


@dataclass(frozen=True, eq=False)
class Inp:
    """Edits return a new file. Sections keep their order, which fixes the solver's arithmetic."""

    sections: tuple[Section, ...]

    @classmethod
    def parse(cls, text: str) -> "Inp":
        sections: list[tuple[str, list[Row], int]] = [("TITLE", [], 0)]
        for row in split_rows(text):
            if row.words[0].startswith("["):
                sections.append((row.words[0].strip("[]").upper(), [], row.line))
            else:
                sections[-1][1].append(row)
        return cls(tuple(Section(name, tuple(rows), line) for name, rows, line in sections if rows))

    @property
    def text(self) -> str:
        return "".join([section.text for section in self.sections])

    def rows(self, *names: str) -> list[Row]:
        stems = set(map(_stem, names))
        return [row for section in self.sections if section.stem in stems for row in section.rows]

    def option(self, name: str, default: str = "") -> str:
        return self.option_row(name).word(1).upper() or default

    def option_row(self, name: str) -> Row:
        """Return the row that decides an option, or an empty one."""
        given = [row for row in self.rows("OPTIONS") if row.says(0, name) and row.word(1)]
        return given[-1] if given else Row(())

    def without(self, *names: str) -> "Inp":
        stems = set(map(_stem, names))
        return Inp(tuple(section for section in self.sections if section.stem not in stems))

    def with_rows(self, name: str, rows: Iterable[Row]) -> "Inp":
        """Append a section; SWMM reads a repeated section as one."""
        return Inp((*self.sections, Section(name, tuple(rows))))

    def edit(self, name: str, change: Callable[[Row], Row | None]) -> "Inp":
        """Pass each row of a section through `change`, which returns None to drop it."""
        stem = _stem(name)
        return Inp(
            tuple(
                Section(old.name, tuple(filter(None, map(change, old.rows))), old.line)
                if old.stem == stem
                else old
                for old in self.sections
            )
        )

    def with_options(self, options: Mapping[str, str | None]) -> "Inp":
        """Set options, or remove those given as None."""
        kept = [row for row in self.rows("OPTIONS") if row.words[0].upper() not in options]
        new = [Row((name, value)) for name, value in options.items() if value is not None]
        return Inp((Section("OPTIONS", (*kept, *new)), *self.without("OPTIONS").sections))

    def row_at(self, line: int) -> Row:
        """Return the row on a line of `text`."""
        rows = [row for each in self.sections for row in (Row((each.name,), each.line), *each.rows)]
        return rows[min(line, len(rows)) - 1]


def split_rows(text: str) -> Iterable[Row]:
    """Yield the lines that hold more than a comment, split into unquoted words."""
    # Files that were joined keep their byte-order marks, and DOS ended files with Ctrl-Z.
    text = text.replace("\ufeff", "").replace("\x1a", "")
    for number, line in enumerate(lines(text), start=1):
        data = line.partition(";")[0]
        if data.isascii() and '"' not in data:
            words = tuple(data.split())
        else:
            words = tuple(quoted or plain for quoted, plain in _WORD.findall(data))
        if words:
            yield Row(words, number)


def lines(text: str) -> list[str]:
    """Split at line feeds, as SWMM does: to it a carriage return is a space, so a comment runs on.

    Only where most lines end as on an old Mac does a carriage return end a line.
    """
    if len(_LONE_RETURN.findall(text)) > text.count("\n"):
        return re.split(r"\r\n?|\n", text)
    return text.replace("\r", " ").split("\n")


def is_misread(word: str) -> bool:
    """Tell whether SWMM, expecting a number, would take `word` for a wrong or a fatal one.

    It accepts NaN, and stops at the first non-ASCII character: a typeset minus makes a zero.
    """
    if _PLAIN_NUMBER.fullmatch(word):
        return abs(float(word)) >= LARGEST
    return bool(_ODD_NUMBER.fullmatch(word) if word.isascii() else _LIKE_A_NUMBER.match(word))


def spell(word: str) -> str:
    """Write a word for the solver, which misreads quoted ids: a no-break space needs no quotes."""
    return word.replace(" ", "\xa0").replace("\t", "\xa0") or '""'


def fold(name: str) -> bytes:
    """Return what SWMM compares when it matches ids: ASCII letters in either case."""
    return spell(name).encode().upper()


@lru_cache
def _stem(name: str) -> str:
    return next((stem for stem in _STEMS.split() if name.startswith(stem)), name)
