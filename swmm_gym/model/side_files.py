"""The files that a model names: inputs are read once into memory, outputs are dropped."""

from pathlib import Path, PureWindowsPath

from swmm_gym.errors import ModelError
from swmm_gym.files import read_bytes
from swmm_gym.model.inp import Inp, Row, spell

_LID_REPORT = 8


class SideFiles:
    """Replaces each input's name by a placeholder, which the engine turns into a scratch path."""

    def __init__(self, model: Path) -> None:
        self.model = model
        self.contents: dict[str, bytes] = {}  # by placeholder
        self.paths: dict[Path, str] = {}

    def collect(self, inp: Inp) -> Inp:
        if any(row.says(0, "USE") and row.says(1, "RAINFALL") for row in inp.rows("FILES")):
            # The interface file stands in for the gages' files, which SWMM then never opens.
            inp = inp.edit("RAINGAGES", lambda r: r.with_word(5, "-") if r.says(4, "FILE") else r)
        else:
            inp = inp.edit("RAINGAGES", lambda r: self._take(r, 5) if r.says(4, "FILE") else r)
        inp = inp.edit("TEMPERATURE", lambda r: self._take(r, 1) if r.says(0, "FILE") else r)
        inp = inp.edit("FILES", lambda r: self._take(r, 2) if r.says(0, "USE") else None)
        return inp.edit(
            "LID_USAGE", lambda r: r.with_word(_LID_REPORT, "*") if r.word(_LID_REPORT) else r
        )

    def read(self, name: str, line: int) -> str:
        """Read the file that a line of the model calls `name`, and return its placeholder."""
        path = self._find(name, line)
        if path not in self.paths:
            self.paths[path] = placeholder(len(self.paths), path.name)
            self.contents[self.paths[path]] = read_bytes(path)
        return self.paths[path]

    def _take(self, row: Row, position: int) -> Row:
        name = row.word(position)
        return row.with_word(position, self.read(name, row.line)) if name else row

    def _find(self, name: str, line: int) -> Path:
        """Look where the name points, then for ever less of its tail beside the model."""
        written = PureWindowsPath(name)
        if (exact := self.model.parent / written.as_posix()).is_file():
            return exact
        parts = written.parts[1:] if written.anchor else written.parts
        for skipped in range(len(parts)):
            if found := _in_any_case(self.model.parent, parts[skipped:]):
                return found
        where = f"{self.model}, line {line}" if line else "hotstart_file"
        raise ModelError(f"{where}: cannot find the file {name!r}, there or beside the model")


def placeholder(number: int, name: str) -> str:
    return f"<{number}|{spell(name)}>"


def file_name(placeholder: str) -> str:
    return placeholder.partition("|")[2].removesuffix(">")


def _in_any_case(folder: Path, parts: tuple[str, ...]) -> Path | None:
    """Follow `parts` as Windows would, where letter case does not count."""
    path = folder
    for part in parts:
        if not path.is_dir():
            return None
        matches = sorted(each for each in path.iterdir() if each.name.lower() == part.lower())
        path = matches[0] if matches and not (path / part).exists() else path / part
    return path if path.is_file() else None
