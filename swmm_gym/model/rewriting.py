"""Editing the user's own file line by line, so that its comments and layout stay."""

import re
from collections.abc import Iterable

from swmm_gym.model.inp import Inp, Row, fold, lines
from swmm_gym.model.own_control import rule_actions, split_rules

_REPLACED = ";replaced: "
_NO_ACTION = "SETTING = PID 0 0 0"


class Rewriter:
    def __init__(self, text: str) -> None:
        self.inp = Inp.parse(text)
        self._ending = "\r\n" if "\r\n" in text else "\n"
        pieces = text.split("\n") if "\n" in text else lines(text)
        self._lines = [piece.removesuffix("\r") for piece in pieces]
        self._added: dict[int, list[str]] = {}  # after each line's number
        self.has_rules = False  # whether any of the model's own rules stay

    @property
    def text(self) -> str:
        numbered = enumerate(self._lines, start=1)
        return self._ending.join(
            each for at, line in numbered for each in (line, *self._added.get(at, ()))
        )

    def append(self, section: str, new_lines: Iterable[str]) -> None:
        """Add lines after a section's last row, or in a new section at the end."""
        if not (new_lines := list(new_lines)):
            return
        if rows := self.inp.rows(section):
            self._added.setdefault(rows[-1].line, []).extend(new_lines)
        else:
            self._added.setdefault(len(self._lines), []).extend([f"[{section}]", *new_lines, ""])

    def replace(self, row: Row, new_line: str | None) -> None:
        """The old line stays as a comment."""
        self._lines[row.line - 1] = _REPLACED + self._lines[row.line - 1]
        if new_line:
            self._added.setdefault(row.line, []).insert(0, new_line)

    def drop_actions(self, links: Iterable[str]) -> None:
        """Take the links out of the model's rules. A rule with no other action goes whole."""
        owned, actions = set(map(fold, links)), set(rule_actions(self.inp))
        for rule in split_rules(self.inp.rows("CONTROLS")):
            own_actions = [row for row in rule if row in actions]
            dropped = [row for row in own_actions if fold(row.word(2)) in owned]
            if len(dropped) == len(own_actions):
                for row in rule:
                    self.replace(row, None)
                continue
            self.has_rules = True
            first_else = next(
                (at for at, row in enumerate(own_actions) if row.says(0, "ELSE")), len(own_actions)
            )
            self._drop_from_clause("THEN", own_actions[:first_else], dropped)
            self._drop_from_clause("ELSE", own_actions[first_else:], dropped)

    def _drop_from_clause(self, keyword: str, clause: list[Row], dropped: list[Row]) -> None:
        kept = [row for row in clause if row not in dropped]
        for row in clause:
            if row is clause[0] and not kept and keyword == "THEN":  # SWMM needs one before ELSE
                self.replace(row, f"THEN {row.word(1)} {row.word(2)} {_NO_ACTION}")
            elif row in dropped:
                self.replace(row, None)
            elif row is kept[0] and row is not clause[0]:
                self.replace(row, re.sub(r"\S+", keyword, self._lines[row.line - 1], count=1))
