"""Tell from a Backtrader strategy's source whether it can read later bars without the sandbox noticing.

Here a line is a Backtrader data series, such as `self.data.close`. The sandbox sees every read by `line[i]`
or `line.get()`. It does not see a read of the line's storage, which is the underlying array of all bars. Code
that could reach the storage is not faulty for that reason. It is only tested more thoroughly, with the later
bars removed after every bar in turn.
"""

import ast
import re
import unicodedata

from backcheck.source_code import try_parse

# Attributes of Backtrader's lines and feeds that expose the storage or its length, or change the current bar.
_RAW_ATTRIBUTES = {
    "array", "getzero", "getzeroval", "plot", "plotrange", "dataname", "buflen",
    "advance", "advance_peek", "forward", "backwards", "rewind", "home", "load", "preload", "next",
    "idx", "set_idx", "lencount",
}  # fmt: skip
# Ways of reaching an attribute without spelling its name.
_REFLECTIVE_NAMES = {
    "getattr", "setattr", "vars", "globals", "eval", "exec", "compile", "__import__", "__builtins__",
}  # fmt: skip
_REFLECTIVE_MODULES = {
    "builtins", "copy", "ctypes", "gc", "importlib", "inspect", "operator", "pickle", "string",
}  # fmt: skip
_HARMLESS_PRIVATE_ATTRIBUTES = {"_name", "__init__", "__name__", "__class__"}
# Parsing takes much of the time of grading, so it is skipped for code that has none of these words.
_WORTH_PARSING = re.compile(
    rf"\.[\s\\]*(#|_|({'|'.join(_RAW_ATTRIBUTES)})\b)"
    rf"|\b(case|{'|'.join(_REFLECTIVE_NAMES | _REFLECTIVE_MODULES)})\b"
)


def may_read_storage(code: str) -> bool:
    """Return whether the code names anything through which it could read a line's storage."""
    if not _WORTH_PARSING.search(unicodedata.normalize("NFKC", code)):  # Python reads identifiers as NFKC.
        return False
    nodes = list(ast.walk(try_parse(code) or ast.Module([], [])))
    harmless = _harmless_nodes(nodes)
    return any(_may_reach_storage(node) for node in nodes if node not in harmless)


def _may_reach_storage(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(attr=name):
            return _is_raw_attribute(name) or name in _REFLECTIVE_NAMES or name in _REFLECTIVE_MODULES
        case ast.Name(id=name):
            return name in _REFLECTIVE_NAMES
        case ast.alias(name=module) | ast.ImportFrom(module=str(module)):
            return module.partition(".")[0] in _REFLECTIVE_MODULES
        case ast.MatchClass(kwd_attrs=names):
            return any(map(_is_raw_attribute, names))
        case ast.Constant(value=str(text)):  # As in "{0.array}".format(line).
            return "{" in text and any(f".{name}" in text for name in _RAW_ATTRIBUTES)
    return False


def _is_raw_attribute(name: str) -> bool:
    return name in _RAW_ATTRIBUTES or (name.startswith("_") and name not in _HARMLESS_PRIVATE_ATTRIBUTES)


def _harmless_nodes(nodes: list[ast.AST]) -> set[ast.AST]:
    """Return the nodes that only resemble access to storage, such as `np.array` and `cerebro.plot()`."""
    own_names = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    own_names |= {
        node.attr for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    }
    variables = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    variables |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    harmless: set[ast.AST] = set()
    for node in nodes:
        match node:
            case ast.Attribute(ast.Name("self"), name) if name in own_names and name != "array":
                harmless.add(node)
            case ast.Attribute(ast.Name("np" | "numpy" as module), "array") if module not in variables:
                harmless.add(node)
            case ast.Attribute(ast.Call(ast.Name("super")), "next") | ast.Attribute(ast.Name("self"), "next"):
                harmless.add(node)
            case ast.Expr(ast.Call(ast.Attribute(attr="plot") as method)):
                harmless.add(method)
            case ast.Call(ast.Attribute(attr="copy") as method):
                harmless.add(method)
            case ast.Call(ast.Name("getattr") as function, [_, ast.Constant(str(name)), *_]):
                if not _is_raw_attribute(name):
                    harmless.add(function)
    return harmless
