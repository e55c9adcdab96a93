"""The model's own control: its rules, and its pumps' startup and shutoff depths as rules too.

Each premise also tells when it will next change its mind, so that a step can end just there.
"""

from enum import IntEnum

import numpy as np

from swmm_gym.simulator.twin.kernels.curves import look_up
from swmm_gym.simulator.twin.kernels.expressions import MISSING, evaluate
from swmm_gym.simulator.twin.kernels.jit import kernel
from swmm_gym.simulator.twin.records import Record, System

_FEEDBACK_STEP = 20.0  # s, while a setting follows a curve or a PID controller
_JUST_PAST = 0.2  # s


class Relation(IntEnum):
    EQUAL = 0
    UNEQUAL = 1
    BELOW = 2
    AT_MOST = 3
    ABOVE = 4
    AT_LEAST = 5


class ActionKind(IntEnum):
    SET = 0
    CURVE = 1
    TIMESERIES = 2
    PID = 3


@kernel
def apply_rules(system: System, first: int, end: int, last_step: float) -> None:
    """Let some rules set the links' targets. Of two actions on a link, the higher priority wins."""
    for at in system.actuators:
        system.elements[at].priority = -np.inf
    for number in range(first, end):
        rule = system.rules[number]
        holds, is_settled = True, False
        for at in range(rule.first_premise, rule.end_premise):
            premise = system.premises[at]
            is_settled |= not (premise.is_or or holds)
            if is_settled or (premise.is_or and holds):
                _measure(system, premise)  # so that its rate is known once it matters
            else:
                holds = _holds(system, premise)
        first_action = rule.first_then if holds else rule.first_else
        for at in range(first_action, rule.first_else if holds else rule.end_action):
            action = system.actions[at]
            element = system.elements[action.link]
            value = _setting(system, action, element, last_step)
            if action.priority > element.priority:
                element.priority, element.chosen = action.priority, value
    for at in system.actuators:
        element = system.elements[at]
        if element.priority > -np.inf:
            element.target = (
                max(element.chosen, 0.0) if element.is_pump else min(max(element.chosen, 0.0), 1.0)
            )


@kernel
def _measure(system: System, premise: Record) -> tuple[float, float, float, float]:
    """Return both sides, the rate at which their gap changes, and the time since the last look."""
    left = evaluate(system, premise.first_left, premise.first_right)
    right = evaluate(system, premise.first_right, premise.end)
    now = system.totals[0].time
    since = now - premise.seen_at
    rate = (left - right - premise.gap) / since if since else 0.0
    premise.gap, premise.seen_at = left - right, -np.inf if MISSING in (left, right) else now
    return left, right, rate, since


@kernel
def _holds(system: System, premise: Record) -> bool:
    totals = system.totals[0]
    left, right, rate, since = _measure(system, premise)
    if MISSING in (left, right):
        return False
    totals.control_value, totals.set_point = left * 24 if premise.in_hours else left, right
    gap = left - right
    if premise.is_time:
        gap, rate = 0.0 if abs(gap) < 1e-9 else gap, 1 / 86400
    if gap * rate < 0 and not premise.at_rule_steps:
        totals.step_limit = min(totals.step_limit, -gap / rate + _JUST_PAST)

    relation = premise.relation
    if relation <= Relation.UNEQUAL:
        # A time is equal to any that has passed since the last look.
        equal = gap == 0 or (premise.is_time and since < np.inf and 0 < gap < since / 86400)
        return equal == (relation == Relation.EQUAL)
    if gap == 0 and not premise.is_time:
        return relation == Relation.AT_MOST or relation == Relation.AT_LEAST
    return (gap >= 0) == (relation >= Relation.ABOVE)


@kernel
def _setting(system: System, action: Record, element: Record, last_step: float) -> float:
    totals = system.totals[0]
    if action.kind == ActionKind.SET:
        return action.value
    if action.kind == ActionKind.PID:
        value = _pid_setting(action, element.target, totals, last_step / 60)
    else:
        x = totals.control_value if action.kind == ActionKind.CURVE else totals.time + totals.offset
        value = look_up(system.curves[action.curve], system.points, x)
    if abs(value - action.value) > 1e-3 and not totals.rule_step:
        totals.step_limit = min(totals.step_limit, _FEEDBACK_STEP)
    action.value = value
    return value


@kernel
def _pid_setting(action: Record, setting: float, totals: Record, minutes: float) -> float:
    error = totals.set_point - totals.control_value
    if abs(error) > 1e-6:
        error /= totals.set_point if totals.set_point else totals.control_value
    if abs(error - action.error) < 1e-4:  # SWMM starts afresh when the error is stuck
        action.error = action.older_error = 0.0
    change = error - action.error
    if action.integral_time:
        change += error * minutes / action.integral_time
    change += action.derivative_time * (error - 2 * action.error + action.older_error) / minutes
    action.error, action.older_error = error, action.error
    return setting + action.gain * change
