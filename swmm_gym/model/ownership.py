"""Taking links out of the hands of the model's rules and pump depths."""

from collections.abc import Iterable

from swmm_gym.model.inp import Inp, Row, fold

# SWMM refuses some rules once an action is deleted, so they stay as they are and one more
# overrules them: a controller with no gain leaves its link alone. It needs this rule of its own,
# as it turns a premise that divides by zero into a NaN setting. SWMM matches a user's variables
# by their first letters, hence the odd name.
_OVERRULE = "VARIABLE ~month = SIMULATION MONTH\nRULE ~agents_{number}\nIF ~month >= 1"
_NO_ACTION = ("SETTING", "=", "PID", "0", "0", "0")
_PUMP_DEPTHS = 5


def release(inp: Inp, links: Iterable[str]) -> Inp:
    """Return the model with nothing in it that steers `links`."""
    owned = set(map(fold, links))

    def drop_depths(row: Row) -> Row:
        return Row(row.words[:_PUMP_DEPTHS], row.line) if fold(row.words[0]) in owned else row

    inp = inp.edit("PUMPS", drop_depths)
    controls = inp.rows("CONTROLS")
    ruled = owned & {fold(row.word(2)) for row in controls}
    actions = [
        Row(("AND", kind, row.words[0], *_NO_ACTION))
        for kind in ("PUMP", "ORIFICE", "WEIR", "OUTLET")
        for row in inp.rows(f"{kind}S")
        if fold(row.words[0]) in ruled
    ]
    if not actions:
        return inp
    premise = _OVERRULE.format(number=len(controls))  # an exported episode has one already
    highest = max([0.0, *(float(row.word(1) or 0) for row in controls if row.says(0, "PRIORITY"))])
    rule = [Row(tuple(line.split())) for line in premise.splitlines()]
    rule += [
        actions[0].with_word(0, "THEN"),
        *actions[1:],
        Row(("PRIORITY", repr(2 * highest + 1))),
    ]
    return inp.with_rows("CONTROLS", rule)
