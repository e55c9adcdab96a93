"""The files that a model names: inputs are read once into memory, outputs are dropped."""

import os
import re
from pathlib import Path, PureWindowsPath

from swmm_gym.errors import ModelError
from swmm_gym.files import decode, read_bytes
from swmm_gym.model.inp import Inp, Row, fold, lines, spell
from swmm_gym.model.network import loosely

_USED_FILE, _LID_REPORT = 2, 8
_NOT_FINITE = re.compile(r"[ \t]\d+(?:\.\d*)?[ \t]+([-+]?(?:nan|inf|infinity))(?!\S)", re.I)


class SideFiles:
    """Replaces each input's name by a placeholder, which the engine turns into a scratch path."""

    def __init__(self, model: Path, encoding: str | None, advice: str) -> None:
        self.model = model
        self._encoding, self._advice = encoding, advice
        self.contents: dict[str, bytes] = {}  # by placeholder
        self.paths: dict[Path, str] = {}
        self.originals: dict[Path, bytes] = {}
        self._converted: set[str] = set()

    def collect(self, inp: Inp) -> Inp:
        inp = inp.edit("FILES", lambda r: r if r.says(0, "USE") and r.word(2) else None)
        if any(row.says(1, "RAINFALL") for row in inp.rows("FILES")):
            # The interface file stands in for the gages' files, which SWMM then never opens.
            inp = inp.edit("RAINGAGES", lambda r: r.with_word(5, "-") if r.says(4, "FILE") else r)
        else:
            inp = inp.edit("RAINGAGES", lambda r: self._take(r, 5) if r.says(4, "FILE") else r)
        inp = inp.edit("TEMPERATURE", lambda r: self._take(r, 1) if r.says(0, "FILE") else r)
        inp = inp.edit("FILES", lambda r: self._take(r, _USED_FILE))
        return inp.edit(
            "LID_USAGE", lambda r: r.with_word(_LID_REPORT, "*") if r.word(_LID_REPORT) else r
        )

    def without_rain_files(self, inp: Inp) -> Inp:
        """Return the model with dry gages in place of those that read a file."""
        rain_series = {fold(gage.word(5)) for gage in inp.rows("RAINGAGES")}
        interfaces = [r for r in inp.rows("FILES") if r.says(0, "USE") and r.says(1, "RAINFALL")]
        names = [row.word(2) for row in interfaces]
        dry: list[Row] = []

        def dry_series(row: Row) -> Row:
            if fold(row.words[0]) not in rain_series or row.word(1).upper() != "FILE":
                return row
            names.append(row.word(2))
            return Row((row.words[0], "0", "0"), row.line)

        def dry_gage(row: Row) -> Row:
            if not row.says(4, "FILE"):
                return row
            if not interfaces:
                names.append(row.word(5))
            dry.append(Row((f"swmm_gym_dry_{len(dry)}", "0", "0")))
            return Row((*row.words[:4], "TIMESERIES", dry[-1].words[0]), row.line)

        inp = inp.edit("FILES", lambda row: None if row in interfaces else row)
        inp = inp.edit("TIMESERIES", dry_series).edit("RAINGAGES", dry_gage)
        # Those that exist stay part of the model's identity, which training folders hold.
        self.originals |= {
            path: read_bytes(path) for path in filter(None, map(self._search, names))
        }
        return inp.with_rows("TIMESERIES", dry)

    def read(self, name: str, line: int) -> str:
        """Read the file that a line of the model calls `name`, and return its placeholder."""
        path = self._find(name, line)
        if path not in self.paths:
            self.paths[path] = placeholder(len(self.paths), path.name)
            self.contents[self.paths[path]] = self.originals[path] = read_bytes(path)
        return self.paths[path]

    def text(self, placeholder: str) -> str:
        """Return the text of a file that has been read."""
        return decode(
            self.contents[placeholder], file_name(placeholder), ModelError, self._encoding
        )

    def _take(self, row: Row, position: int) -> Row:
        name = row.word(position)
        if not name:
            return row
        key = self.read(name, row.line)
        binary = position == _USED_FILE and not (row.says(1, "INFLOWS") or row.says(1, "RDII"))
        binary = binary or self.contents[key].startswith(b"SWMM5-RDII")
        if not binary and key not in self._converted:  # many gages may share one large file
            self._converted.add(key)
            self.contents[key] = _for_solver(self.text(key), name)
        return row.with_word(position, key)

    def _search(self, name: str) -> Path | None:
        """Look where the name points, then for ever less of its tail beside the model."""
        written = PureWindowsPath(name)
        if _is_file(exact := self.model.parent / written.as_posix()):
            return exact
        parts = written.parts[1:] if written.anchor else written.parts
        for skipped in range(len(parts)):
            if found := _in_any_case(self.model.parent, parts[skipped:]):
                return found
        return None

    def _find(self, name: str, line: int) -> Path:
        if found := self._search(name):
            return found
        where = f"{self.model}, line {line}" if line else "hotstart_file"
        advice = "" if name.isascii() else self._advice
        raise ModelError(
            f"{where}: cannot find the file {name!r}, there or beside the model{advice}"
        )


def placeholder(number: int, name: str) -> str:
    return f"<{number}|{spell(name)}>"


def file_name(placeholder: str) -> str:
    return placeholder.partition("|")[2].removesuffix(">")


def _for_solver(text: str, name: str) -> bytes:
    """Return a text file in the encoding of the working copy, whose ids it must match."""
    text = "\n".join(lines(text.replace("\r\n", "\n")))
    if found := _NOT_FINITE.search(text):  # after a number, it is no id
        line = text.count("\n", 0, found.start()) + 1
        raise ModelError(f"{name}, line {line}: {found[1]!r} is not a number")
    return text.encode()


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  # Path.is_file raises on a name that is too long


def _in_any_case(folder: Path, parts: tuple[str, ...]) -> Path | None:
    """Follow `parts` as Windows would, where letter case does not count."""
    path = folder
    for part in parts:
        if not path.is_dir():
            return None
        matches = sorted(each for each in path.iterdir() if loosely(each.name) == loosely(part))
        if not matches and part != "..":
            return None
        path = matches[0] if matches and path / part not in matches else path / part
    return path if path.is_file() else None
