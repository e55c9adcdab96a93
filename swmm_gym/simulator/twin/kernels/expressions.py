"""The values of rules and treatments: short programs for a stack, in the model's own units."""

import math
from enum import IntEnum

from swmm_gym.simulator.twin.kernels.curves import look_up
from swmm_gym.simulator.twin.kernels.jit import kernel
from swmm_gym.simulator.twin.kernels.readings import read
from swmm_gym.simulator.twin.records import Record, System

MISSING = -1e10  # what a link that is open has as its time closed, as in SWMM
READ = 100  # plus a `Reading`, an operation that pushes it times the instruction's number
_DAY = 86400.0


class Operation(IntEnum):
    # These push a value. Times are in days, and dates count from 30 December 1899.
    NUMBER = 0
    TIME = 1
    DATE = 2
    CLOCKTIME = 3
    DAY = 4
    CALENDAR = 5  # the month or the day of the year, from a curve against the date
    TIMEOPEN = 6
    TIMECLOSED = 7
    RAIN_INTENSITY = 8
    PAST_RAIN = 9
    VARIABLE = 10  # of a treatment
    # These replace two values by one.
    ADD = 11
    SUBTRACT = 12
    MULTIPLY = 13
    DIVIDE = 14
    POWER = 15
    # These replace one.
    NEGATE = 16
    ABS = 17
    SGN = 18
    STEP = 19
    SQRT = 20
    LOG = 21
    LOG10 = 22
    EXP = 23
    SIN = 24
    COS = 25
    TAN = 26
    ATAN = 27
    TANH = 28


@kernel
def evaluate(system: System, first: int, end: int) -> float:
    stack, size = system.scratch, 0
    for at in range(first, end):
        instruction = system.instructions[at]
        operation = instruction.operation
        if operation >= READ:
            stack[size] = read(system, operation - READ, instruction.index, 0) * instruction.number
            size += 1
        elif operation < Operation.ADD:
            stack[size] = _value(system, instruction)
            size += 1
        elif operation < Operation.NEGATE:
            size -= 1
            stack[size - 1] = _combined(operation, stack[size - 1], stack[size])
        else:
            stack[size - 1] = _function(operation, stack[size - 1])
    return 0.0 if math.isnan(stack[0]) else stack[0]


@kernel
def _value(system: System, instruction: Record) -> float:
    operation, totals = instruction.operation, system.totals[0]
    if operation == Operation.NUMBER:
        return instruction.number
    if operation == Operation.VARIABLE:
        return system.variables[instruction.index] * instruction.number
    if operation == Operation.TIME:
        return (totals.time + totals.offset) / _DAY
    if operation >= Operation.RAIN_INTENSITY:  # from a curve of the depth so far
        curve, now = system.curves[instruction.index], totals.time
        if operation == Operation.RAIN_INTENSITY:
            return (
                look_up(curve, system.points, now + 1) - look_up(curve, system.points, now)
            ) * 3600
        now -= now % 3600  # SWMM sums whole hours
        then = now - 3600 * instruction.number
        return look_up(curve, system.points, now) - look_up(curve, system.points, then)
    if operation >= Operation.TIMEOPEN:
        element = system.elements[instruction.index]
        applies = (element.setting > 0) == (operation == Operation.TIMEOPEN)
        return (totals.time - element.switched_at) / _DAY if applies else MISSING
    moment = totals.clock_at_start + totals.time
    date = moment // _DAY
    if operation == Operation.CLOCKTIME:
        return (moment - date * _DAY) / _DAY
    if operation == Operation.DAY:
        return (date - 1) % 7 + 1
    if operation == Operation.CALENDAR:
        return look_up(system.curves[instruction.index], system.points, date)
    return date


@kernel
def _combined(operation: int, left: float, right: float) -> float:
    if operation == Operation.ADD:
        return left + right
    if operation == Operation.SUBTRACT:
        return left - right
    if operation == Operation.MULTIPLY:
        return left * right
    if operation == Operation.DIVIDE:
        return left / right
    return left**right if left > 0 else 0.0


@kernel
def _function(operation: int, x: float) -> float:
    if operation == Operation.NEGATE:
        return -x
    if operation == Operation.ABS:
        return abs(x)
    if operation == Operation.SGN:
        return math.copysign(1.0, x) if x else 0.0
    if operation == Operation.STEP:
        return 1.0 if x > 0 else 0.0
    if operation <= Operation.LOG10 and x <= 0:
        return 0.0
    if operation == Operation.SQRT:
        return math.sqrt(x)
    if operation == Operation.LOG:
        return math.log(x)
    if operation == Operation.LOG10:
        return math.log10(x)
    if operation == Operation.EXP:
        return math.exp(x)
    if operation == Operation.SIN:
        return math.sin(x)
    if operation == Operation.COS:
        return math.cos(x)
    if operation == Operation.TAN:
        return math.tan(x)
    return math.atan(x) if operation == Operation.ATAN else math.tanh(x)
