"""SWMM's formulas as instructions for `kernels/expressions.py`."""

import ast
import re
from collections.abc import Callable

from swmm_gym.simulator.twin.kernels.expressions import Operation

Instruction = tuple[float, int, int]  # its number, operation and index
Program = list[Instruction]

_OPERATORS: dict[type, Operation] = {
    ast.Add: Operation.ADD,
    ast.Sub: Operation.SUBTRACT,
    ast.Mult: Operation.MULTIPLY,
    ast.Div: Operation.DIVIDE,
    ast.Pow: Operation.POWER,
}
_FUNCTIONS = {each.name: each for each in Operation if each > Operation.NEGATE}
_TOKEN = re.compile(r"(?P<number>(\d+\.?\d*|\.\d+)(E[-+]?\d+)?)|(?P<name>[A-Z_]\w*)")


class UnknownFormula(Exception):
    """Its message names the part that the twin cannot work out."""


def constant(value: float) -> Instruction:
    return value, Operation.NUMBER, 0


def compile_formula(text: str, variable: Callable[[str], Program]) -> Program:
    """`variable` compiles a name, which it is given in capitals."""

    def respell(token: re.Match[str]) -> str:
        """Python parses the formula, but not numbers such as 01 or names such as IF."""
        return repr(float(token[0])) if token["number"] else f"_{token[0]}"

    def program(node: ast.expr) -> Program:
        match node:
            case ast.Constant(value=float(value)):
                return [constant(value)]
            case ast.Name(id=name):
                return variable(name[1:])
            case ast.UnaryOp(op=ast.UAdd(), operand=operand):
                return program(operand)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return [*program(operand), (0.0, Operation.NEGATE, 0)]
            case ast.BinOp(left=left, op=operator, right=right) if type(operator) in _OPERATORS:
                return [*program(left), *program(right), (0.0, _OPERATORS[type(operator)], 0)]
            case ast.Call(func=ast.Name(id=name), args=[argument]):
                if name[1:] not in _FUNCTIONS:
                    raise UnknownFormula(f"the function {name[1:]}")
                return [*program(argument), (0.0, _FUNCTIONS[name[1:]], 0)]
        raise UnknownFormula("the spelling")

    try:
        tree = ast.parse(_TOKEN.sub(respell, text.upper()).replace("^", "**").strip(), mode="eval")
    except SyntaxError:
        raise UnknownFormula("the spelling") from None
    return program(tree.body)
