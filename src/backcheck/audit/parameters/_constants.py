"""Finds the numeric constants that may shape a strategy's positions, the likeliest first.

These rules only save runs. Whether a constant does shape the positions is decided by moving it.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import compress

from backcheck.audit._editing import Splice, apply_splices, replaced
from backcheck.audit.blame import Edit, Sources, called_name
from backcheck.audit.parameters._reach import Reach
from backcheck.guest.location import Location

# The words in the name of a sum of money, a cost, a convention, a period to test on, or a library's setting.
_NO_PARAMETER = re.compile(
    r"(^|_)(capital|cash|balance|money|commissions?|comm|fees?|costs?|slippage|tax|seed|random_state|rf|"
    r"risk_?free|per_year|trading_days|test_size|train_(size|ratio|frac\w*)|split|figsize|dpi|verbose|n_jobs|"
    r"axis|ddof|decimals|precision|timeout|retries|port|row|col|max_iter|max_workers)(_|$)"
)
# The functions whose arguments only format, draw, date or wait.
_NO_TRADING = re.compile(
    r"print|log(ger)?_\w+|debug|info|warning|format|round|sleep|seed|default_rng|RandomState|date|datetime|"
    r"time|Timestamp|insert|append|reshape|zeros|ones|linspace|arange|set_?(cash|commission|slippage\w*|option)|"
    r"\w*plot\w*|figure|scatter|hist|bar|ax[hv]line|fill_between|legend|(set_)?(title|[xy]label|[xy]lim)|savefig"
)
# In arithmetic these convert units: percents, basis points, and the bars in a day or a year.
_CONVENTIONS = frozenset({12, 24, 52, 60, 100, 250, 252, 255, 256, 260, 360, 365, 365.25, 1000, 3600, 10_000})
# A smaller number guards a division. A larger one is a year or a sum of money, unless it is a threshold.
_MIN_VALUE, _MAX_VALUE = 1e-5, 1900
# A smaller offset, as in `close[-2]`, names a bar. A larger one is the length of a look back.
_MIN_LOOKBACK = 3
# A factor this close to 0 or to 1, as in `price * 1.0005`, charges a cost.
_MAX_COST = 0.004
# A longer list holds data, or the grid of a search that the experiments have seen.
_MAX_LIST_LENGTH = 4
_MAX_NAME_LENGTH = 40
# A key with a number, in JSON, YAML, TOML or INI.
_SETTING = re.compile(rb"""(\w+)["']?[ \t]*[:=][ \t]*(-?)(\d+(?:\.\d+)?)(?=[ \t\r]*(?:[,}#;]|$))""")


class _Likelihood(IntEnum):
    """How likely a constant is to be a parameter, by where it stands. The likeliest comes first."""

    NAMED = 0
    ARGUMENT_OR_THRESHOLD = 1
    ARITHMETIC = 2
    OVERRIDDEN_DEFAULT = 3
    WARM_UP = 4
    """As in `range(20, len(bars))`. It is no parameter itself, but moves with an equal number that is one."""


@dataclass(frozen=True)
class Constant:
    """A number in a program's files. One that is typed several times has a span for each."""

    name: str
    location: Location
    size: float
    """Its absolute value. A minus sign is not part of a span."""
    sign: int
    spans: list[Splice]
    is_threshold: bool
    likelihood: _Likelihood

    def edit(self, files: Mapping[str, str], size: float) -> Edit:
        """Return the edit that gives the constant another absolute value."""
        file = self.location.file
        return Edit(file, apply_splices(files[file], [span._replace(text=repr(size)) for span in self.spans]))


def find_constants(sources: Sources, configs: Mapping[str, str]) -> list[Constant]:
    """Return the constants that can reach the result. `configs` has the text of each file of settings."""
    reach = Reach(sources)
    constants = [constant for file in configs for constant in _in_config(reach, file, configs[file])]
    for file in reach.trees:
        constants += _in_code(reach, file)
    return sorted(constants, key=lambda constant: constant.likelihood)


def _in_config(reach: Reach, file: str, text: str) -> Iterator[Constant]:
    for line, content in enumerate(text.encode().split(b"\n"), 1):
        for match in _SETTING.finditer(content.partition(b"#")[0]):
            name, digits = match[1].decode(), match[3]
            size = float(digits) if b"." in digits or float(digits) > _MAX_VALUE else int(digits)
            if (uses := reach.uses(name)) and _may_be_parameter(name, size, uses):
                spans = [Splice((line, match.start(3)), (line, match.end(3)), "")]
                location, sign = Location(file, line), -1 if match[2] else 1
                yield Constant(name, location, size, sign, spans, _is_compared(uses), _Likelihood.NAMED)


def _in_code(reach: Reach, file: str) -> list[Constant]:
    """Return a file's constants. Equal numbers with no name of their own are one, and move together."""
    groups: dict[object, list[Constant]] = defaultdict(list)
    literals = [node for node in ast.walk(reach.trees[file]) if isinstance(node, ast.Constant)]
    for literal in sorted(literals, key=lambda node: (node.lineno, node.col_offset)):
        size = literal.value
        if isinstance(size, bool) or not isinstance(size, int | float) or _is_for_show(reach, literal):
            continue
        is_negative = isinstance(getattr(reach.parents[literal], "op", None), ast.USub)
        node = reach.parents[literal] if is_negative else literal
        parent, location = reach.parents[node], Location(file, literal.lineno)
        name = _given_name(reach, node)
        is_argument = isinstance(parent, ast.keyword) and not _is_declaration(reach.parents[parent])
        uses = reach.uses(name) if name and not is_argument else []
        if not (uses or location in reach.locations) or not _may_be_parameter(name, size, uses or [parent]):
            continue
        if name and not is_argument:
            likelihood = None if _is_state(reach, parent, file) else _named_likelihood(reach, parent, name)
        else:
            likelihood = _inline_likelihood(reach, node, size)
        if likelihood is not None:
            is_threshold = _is_compared(uses or [parent]) and likelihood != _Likelihood.WARM_UP
            label, sign = name or _describe(parent), -1 if is_negative else 1
            constant = Constant(label, location, size, sign, replaced(literal, ""), is_threshold, likelihood)
            groups[literal if name and not is_argument else (size, is_threshold)].append(constant)
    constants = [
        replace(
            min(group, key=lambda constant: constant.likelihood),
            spans=[span for constant in group for span in constant.spans],
        )
        for group in groups.values()
    ]
    return [constant for constant in constants if constant.likelihood != _Likelihood.WARM_UP]


def _may_be_parameter(name: str, size: float, uses: list[ast.AST]) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    if size < _MIN_VALUE or _NO_PARAMETER.search(words):
        return False
    if size == 1:  # A threshold of 1.0 was chosen, but `shift(1)` and `1.0 + returns` were not.
        return isinstance(size, float) and _is_compared(uses)
    if size > _MAX_VALUE:
        return isinstance(size, float) and _is_compared(uses)
    return not (size in _CONVENTIONS and all(map(_converts_units, uses)))


def _converts_units(use: ast.AST) -> bool:
    is_scaling = isinstance(use, ast.BinOp) and not isinstance(use.op, ast.Mod)
    return (is_scaling and not _is_offset(use)) or called_name(use) == "sqrt"


def _is_offset(use: ast.AST) -> bool:
    """Return whether an expression is like `i - 20`."""
    return isinstance(use, ast.BinOp) and isinstance(use.op, ast.Sub) and isinstance(use.left, ast.Name)


def _is_compared(uses: list[ast.AST]) -> bool:
    return any(isinstance(use, ast.Compare) for use in uses)


def _is_for_show(reach: Reach, literal: ast.AST) -> bool:
    """Return whether a number only goes into a message, a chart, a date or an assertion."""
    if _NO_TRADING.fullmatch(called_name(reach.parents[literal])):
        return True
    node = literal
    while not isinstance(node, ast.stmt):
        node = reach.parents[node]
        if isinstance(node, ast.keyword) and _NO_TRADING.fullmatch(called_name(reach.parents[node])):
            return True
        if isinstance(node, ast.JoinedStr):
            return True
    return isinstance(node, ast.Assert | ast.Raise)


def _given_name(reach: Reach, node: ast.AST) -> str:
    """Return the variable, attribute, argument, option or key whose value a node is, or "" if none."""
    match parent := reach.parents[node]:
        case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target):
            return _target_name(target)
        case ast.keyword(arg="default") if _is_declaration(call := reach.parents[parent]):
            flags = [flag.value for flag in getattr(call, "args", []) if isinstance(flag, ast.Constant)]
            return max(map(str, flags), key=len, default="").lstrip("-").replace("-", "_") or _given_name(
                reach, call
            )
        case ast.keyword(arg=str(name)):
            return name
        case ast.arguments():
            positional = zip([*parent.posonlyargs, *parent.args][::-1], parent.defaults[::-1], strict=False)
            pairs = [*positional, *zip(parent.kwonlyargs, parent.kw_defaults, strict=True)]
            return next(argument.arg for argument, default in pairs if default is node)
        case ast.Dict(keys=keys, values=values) if node in values:
            return str(getattr(keys[values.index(node)], "value", ""))
        case ast.Tuple(elts=[ast.Constant(value=str(name)), _]):  # As in Backtrader's `params`.
            return name
        case ast.Call(args=[ast.Constant(value=str(name)), _]) if called_name(parent) in ("get", "getenv"):
            return name
        case ast.Tuple(elts=values):
            match reach.parents[parent]:
                case ast.Assign(targets=[ast.Tuple(elts=targets)]) if len(targets) == len(values):
                    return _target_name(next(compress(targets, (value is node for value in values))))
    return ""


def _target_name(target: ast.expr) -> str:
    return str(getattr(target, "id", getattr(target, "attr", "")))


def _is_declaration(call: ast.AST) -> bool:
    """Return whether a call's keywords declare settings, and are no arguments of a computation."""
    return called_name(call) in ("dict", "add_argument", "option", "Option", "field", "Field")


def _is_state(reach: Reach, parent: ast.AST, file: str) -> bool:
    """Return whether an assignment only starts a variable that the program goes on to change."""
    if not isinstance(parent, ast.Assign):
        return False
    name = _target_name(parent.targets[0])
    writers = reach.flow.writers.get(name, []) + reach.flow.writers.get(f".{name.lower()}", [])
    return any(writer.file == file and isinstance(writer.node, ast.AugAssign) for writer in writers)


def _named_likelihood(reach: Reach, parent: ast.AST, name: str) -> _Likelihood:
    function = reach.parents[parent]
    if not (isinstance(parent, ast.arguments) and isinstance(function, ast.FunctionDef)):
        return _Likelihood.NAMED
    positional = [argument.arg for argument in parent.args if argument.arg != "self"]
    callee = getattr(reach.parents[function], "name", "") if function.name == "__init__" else function.name
    overrides = [
        name in positional[: len(call.args)] or any(word.arg in (name, None) for word in call.keywords)
        for call in reach.uses(callee)
        if isinstance(call, ast.Call)
    ]
    return _Likelihood.OVERRIDDEN_DEFAULT if overrides and all(overrides) else _Likelihood.NAMED


def _inline_likelihood(reach: Reach, node: ast.AST, size: float) -> _Likelihood | None:
    """Return how likely a number inside an expression is to be a parameter, or None if it is none."""
    parent = reach.parents[node]
    match parent:
        case ast.Compare(ops=[ast.Eq() | ast.NotEq(), *_]):
            return None
        case ast.Call(func=ast.Name(id="range")) | ast.Compare(left=ast.Call(func=ast.Name(id="len"))):
            return _Likelihood.WARM_UP
        case ast.Call() | ast.keyword() | ast.Compare():
            return _Likelihood.ARGUMENT_OR_THRESHOLD
        case ast.Subscript() | ast.Slice():
            is_index = isinstance(parent, ast.Subscript) and isinstance(node, ast.Constant)
            return None if is_index or size < _MIN_LOOKBACK else _Likelihood.ARGUMENT_OR_THRESHOLD
        case ast.BinOp(op=ast.Pow()):
            return None
        case ast.BinOp(op=ast.Mult() | ast.Mod()):
            return None if min(size, abs(size - 1)) < _MAX_COST else _Likelihood.ARITHMETIC
        case ast.BinOp():
            return None if isinstance(size, int) and size < _MIN_LOOKBACK else _Likelihood.ARITHMETIC
        case ast.List(elts=items) | ast.Tuple(elts=items) if len(items) <= _MAX_LIST_LENGTH:
            return None if isinstance(reach.parents[parent], ast.Subscript) else _Likelihood.ARITHMETIC
    return None


def _describe(expression: ast.AST) -> str:
    """Return a short text of the expression that a number stands in, such as `rolling(20)`."""
    text = ast.unparse(expression)
    if isinstance(expression, ast.Call):
        text = called_name(expression) + text.removeprefix(ast.unparse(expression.func))
    return text if len(text) <= _MAX_NAME_LENGTH else f"{text[:15]}...{text[18 - _MAX_NAME_LENGTH :]}"
