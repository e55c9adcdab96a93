"""Which pumps the model's own control only switches on and off."""

from collections.abc import Iterator

from swmm_gym.model.inp import Inp, Row, fold

_DEPTHS = slice(5, 7)  # a pump's startup and shutoff depths, among the words of its row


def switched_pumps(inp: Inp) -> set[str]:
    """Return the ids of the pumps that depths or rules switch, and that no rule modulates."""
    actions, switched = list(_actions(inp)), set()
    for pump in inp.rows("PUMPS"):
        own_actions = [row for row in actions if fold(row.word(2)) == fold(pump.word(0))]
        has_depths = any(_number(word) for word in pump.words[_DEPTHS])
        if (has_depths or own_actions) and all(map(_switches, own_actions)):
            switched.add(pump.word(0))
    return switched


def _actions(inp: Inp) -> Iterator[Row]:
    """Yield the rules' actions. An AND is one only where it follows THEN or ELSE."""
    acting = False
    for row in inp.rows("CONTROLS"):
        if not row.says(0, "AND"):
            acting = row.says(0, "THEN") or row.says(0, "ELSE")
        if acting:
            yield row


def _switches(action: Row) -> bool:
    """An action reads `THEN PUMP id STATUS = ON`, or has SETTING and a number, curve or PID."""
    return action.says(3, "STATUS") or _number(action.word(5)) in (0, 1)


def _number(word: str) -> float | None:
    try:
        return float(word)
    except ValueError:
        return None
