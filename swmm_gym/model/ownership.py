"""Taking links out of the hands of the model's rules and pump depths."""

from collections.abc import Iterable

from swmm_gym.model.inp import Inp, Row, fold

# A controller with no gain leaves its link as it is. Putting this in an action's place keeps the
# rule valid, and its branches, priority and premises exactly as they were for other links.
_NO_ACTION = ("SETTING", "=", "PID", "0", "0", "0")
_PUMP_DEPTHS = 5


def release(inp: Inp, links: Iterable[str]) -> Inp:
    """Return the model with nothing in it that steers `links`."""
    owned = set(map(fold, links))
    in_actions = False

    def disarm(row: Row) -> Row:
        nonlocal in_actions
        in_actions = (
            row.says(0, "THEN") or row.says(0, "ELSE") or (in_actions and row.says(0, "AND"))
        )
        if in_actions and fold(row.word(2)) in owned:
            return Row(row.words[:3] + _NO_ACTION, row.line)
        return row

    def drop_depths(row: Row) -> Row:
        return Row(row.words[:_PUMP_DEPTHS], row.line) if fold(row.words[0]) in owned else row

    return inp.edit("CONTROLS", disarm).edit("PUMPS", drop_depths)
