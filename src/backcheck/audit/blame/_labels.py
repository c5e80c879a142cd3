"""Recognises a model's training label, which is computed from later bars by design."""

import ast
import re

from backcheck.audit.blame._flow import Flow, Statement
from backcheck.audit.blame._syntax import argument, assigned_value, calls

# The usual names of what a model is trained to predict.
_USUAL_NAMES = re.compile(r"(?i)target|label|\by(\b|_)|tomorrow|future|fwd|forward|next|direction|\bup\b")


class Labels:
    """The variables and columns that hold a label. `name in labels` takes a name such as `y` or `df.up`."""

    def __init__(self, flow: Flow) -> None:
        self.fits: list[Statement] = [
            statement for statement in flow.relevant if ".fit(" in flow.text(statement)
        ]
        """The statements that fit a model."""
        pending = [argument(fit, 1, "y") for statement in self.fits for fit in calls(statement, {"fit"})]
        self._names: set[str] = set()
        while pending:
            name = _source_name(pending.pop())
            if name and name not in self._names:
                self._names.add(name)
                pending += [_copied_from(writer) for writer in flow.writers.get(name, [])]

    def __contains__(self, name: str) -> bool:
        is_fitted = name in self._names or f".{name.rpartition('.')[2].lower()}" in self._names
        return is_fitted or bool(_USUAL_NAMES.search(name))


def _copied_from(statement: Statement) -> ast.expr | None:
    """Return what a label was taken from, or None if this statement makes the label from later bars."""
    if splits := calls(statement, {"train_test_split"}):
        return argument(splits[0], 1)
    return None if calls(statement, {"shift"}) else assigned_value(statement)


def _source_name(expression: ast.expr | None) -> str | None:
    """Return the column or variable of which an expression is a part, as `.up` for `df["up"].iloc[:n]`."""
    while isinstance(expression, ast.Subscript | ast.Attribute | ast.Call):
        if isinstance(expression, ast.Call):
            expression = expression.func if isinstance(expression.func, ast.Attribute) else None
        elif isinstance(column := getattr(getattr(expression, "slice", None), "value", None), str):
            return f".{column.lower()}"
        else:
            expression = expression.value
    return expression.id if isinstance(expression, ast.Name) else None
