"""Work out arithmetic, and nothing else that Python could."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from eagle_rag.errors import BadRequest
from eagle_rag.tools.library import Library, Row

_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: float,
}
_LONGEST = 500  # characters
Expression = Annotated[
    str, Field(description="With plain numbers, + - * / ** and brackets, as (1577 - 1373) / 1373.")
]


def calculate(library: Library, expression: Expression) -> Row:
    """Work out an arithmetic expression."""
    return {"result": float(f"{evaluate(expression):.12g}")}


def evaluate(expression: str) -> float:
    try:
        if len(expression) > _LONGEST:
            raise ValueError(f"it may have at most {_LONGEST} characters")
        value = _value(ast.parse(expression.strip().replace("^", "**"), mode="eval").body)
        if not math.isfinite(value):
            raise ValueError("the result is too large")
        return value
    except (SyntaxError, ArithmeticError, ValueError, RecursionError, MemoryError) as error:
        raise BadRequest(f"That cannot be worked out: {error.args[0]}.") from None


def _value(node: Any) -> float:
    if isinstance(node, ast.Constant) and type(node.value) in (int, float):
        return float(node.value)  # type: ignore[arg-type]
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_value(node.left), _value(node.right))
    if isinstance(node, ast.UnaryOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_value(node.operand))
    raise ValueError("use only numbers with no commas, + - * / ** and brackets")
