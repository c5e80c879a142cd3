"""Finding a fault's line, from where two runs that ought to agree first differ."""

import ast
import re
from collections.abc import Iterator
from time import monotonic

from backcheck.audit._flow import Flow, Statement, names_in
from backcheck.audit._hints import static_hints
from backcheck.audit.experiments import Fault, Subject, Symptom
from backcheck.engine import Note, Notes
from backcheck.storage import map_lazily

_LABEL = re.compile(r"(?i)target|label|\by(\b|_)|tomorrow|future|fwd|forward|next|direction|\bup\b")
_SELECTION = re.compile(
    r"\b(idxm(ax|in)|argm(ax|in)|argsort|n(larg|small)est|sort_values|sorted|sort|optimi[sz]e|minimize|brute)\("
    r"|\bm(ax|in)\(.*key\s*=|\bif\b.*[<>].*best|\bif\b.*best.*[<>]|\.(index|columns)\[.*[<>]"
)
_MOVE = re.compile(r"(?i)pct_change|\.diff\(|ret|chg|change|move|/[^/]*\.shift\(")
_PRICE_WORDS = {
    "extreme": [r"(?i)\b(low|high|lo|hi)s?\b"],
    "open": [r"(?i)\bopens?\b"],
    "gap": [r"\.clip\(|np\.m(ax|in)imum", r"(?i)(where|mask)\(.*stop", "(?i)stop"],
}
_EXTREME = re.compile(r"(?i)\b(low|high)\b")
_CHOICE = re.compile(r"\b(select|where|mask|case_when)\(")
_PRODUCTS = ("mul", "multiply", "dot")


def located(symptom: Symptom, subject: Subject, deadline: float) -> Fault:
    flow, kind, has_broker = Flow(subject.code, *subject.roots), symptom.kind, subject.observed.has_broker

    def notes(earlier: int = 0) -> tuple[Notes, Notes]:
        if symptom.step is None or symptom.step < earlier:
            return Notes(), Notes()
        ours, theirs = map_lazily(
            lambda panel: subject.notes(panel, (symptom.step or 0) - earlier, deadline - monotonic()),
            symptom.panels,
            jobs=2,
        )
        return ours, theirs

    # A decision that is stamped a bar before what it uses earns the same as one made on that bar.
    may_read_ahead = symptom.cause in ("side", "size", "volume") and not has_broker
    if may_read_ahead and (line := line_of_leak(flow, *notes(1), only_series=True)):
        return Fault(
            kind="lookahead", line=line, evidence=symptom.evidence, bar=subject.panel.label(symptom.step or 0)
        )
    ours, theirs = notes()
    reported = Flow(subject.code, subject.roots[0] | {subject.printed_on or 0}, subject.roots[1])
    if kind != "lookahead":
        line = _line_of_trade(flow, ours, theirs, symptom, has_broker=has_broker)
        priced = flow.at(line) if line and symptom.cause == "open" else None
        kind = "fill" if priced and priced.writes and _is_at_an_extreme(flow, priced) else kind
    elif symptom.is_far and (line := _line_of_selection(reported, ours, theirs)):
        kind = "hindsight"
    else:
        line = line_of_leak(flow, ours, theirs) or _hinted(flow, cheats=False)
    bar = None if symptom.step is None else subject.panel.label(symptom.step)
    return Fault(
        kind=kind,
        line=line or _branch(flow, ours, theirs) or symptom.line,
        evidence=symptom.evidence,
        bar=bar,
    )


def line_of_leak(flow: Flow, ours: Notes, theirs: Notes, *, only_series: bool = False) -> int | None:
    """The first statement behind the result whose value for the early bars depends on later ones."""
    differing = [each for each in _differing(flow, ours, theirs) if each[0].is_dated or not only_series]
    fits = [each for each in flow.relevant if ".fit(" in flow.text(each)]
    changed = {_name(note) for note, _ in differing}
    if fits:  # A label is made of later bars by design. The fault is where it meets the bars that are traded.
        features = [(note, each) for note, each in differing if not _LABEL.search(note.name)]
        differing = features or differing
    if not differing:
        return None
    statement = differing[0][1]
    if isinstance(statement.node, ast.For | ast.While):
        inside = range(statement.line, (statement.node.end_lineno or 0) + 1)
        labels = changed - {_name(note) for note, each in differing if each.line >= statement.line}
        takers = (
            each.line
            for each in flow.relevant
            if each.line in inside and labels & {name.lstrip(".").lower() for name in each.reads}
        )
        return (
            _hinted(flow, cheats=False, among=inside)
            or next(takers, None)
            or _branch(flow, ours, theirs)
            or statement.line
        )
    if ".predict" in flow.text(statement) and fits:
        statement = max(
            (each for each in fits if each.line <= statement.line),
            key=lambda each: each.line,
            default=fits[0],
        )
    return _hinted(flow, cheats=False, among=statement.lines) or statement.line


def product_of_position_and_move(flow: Flow, changed: set[str]) -> Iterator[tuple[Statement, ast.expr]]:
    """Each with its position, the likeliest first. `changed` are the names that saw the bar."""
    found = []
    for statement in flow.relevant:
        for operands in filter(None, map(_operands, statement.nodes())):
            moves = [each for each in operands if _is_move(flow, each)]
            for operand in operands if moves else ():
                names, text = names_in(operand) - {"self", "np"}, ast.unparse(operand)
                if operand is not moves[-1] and names and not re.search(r"\.shift\((?!0)|^[A-Z_]+$", text):
                    found.append(
                        (
                            bool({name.lstrip(".") for name in names} & changed),
                            operand not in moves,
                            statement,
                            operand,
                        )
                    )
    found.sort(key=lambda each: (*each[:2], each[2].line), reverse=True)
    return (
        (statement, operand)
        for is_changed, is_plain, statement, operand in found
        if is_plain and (is_changed or not changed)
    )


def _differing(flow: Flow, ours: Notes, theirs: Notes) -> list[tuple[Note, Statement]]:
    fingerprints = {note[:2]: note.fingerprint for note in theirs.values}
    notes = (note for note in ours.values if fingerprints.get(note[:2], note.fingerprint) != note.fingerprint)
    read = {name.lstrip(".").lower() for each in flow.relevant for name in each.reads}
    unread = {
        name.lstrip(".") for each in flow.statements if not flow.at(each.line) for name in each.writes
    } - read
    return [
        (note, statement) for note in notes if (statement := flow.at(note.line)) and _name(note) not in unread
    ]


def _name(note: Note) -> str:
    return note.name.rpartition(" ")[0].rpartition(".")[2].lower()


def _line_of_selection(flow: Flow, ours: Notes, theirs: Notes) -> int | None:
    """A choice among scores that comes before any series of the bars has changed."""
    scores: set[Statement] = set()
    for note, statement in _differing(flow, ours, theirs):
        if note.is_dated and not _LABEL.search(note.name):
            break
        scores.add(statement)
    noted = {note.line for note in ours.values}
    for statement in flow.relevant:
        if _SELECTION.search(text := flow.text(statement)) and statement.function not in (
            "next",
            "notify_timer",
        ):
            is_early = statement in scores or statement.line not in noted
            if ".optimize(" in text or (is_early and scores & flow.behind([statement])):
                return statement.line
    return None


def _line_of_trade(
    flow: Flow, ours: Notes, theirs: Notes, symptom: Symptom, *, has_broker: bool
) -> int | None:
    branch = _branch(flow, ours, theirs)
    if has_broker and (line := _hinted(flow, cheats=True)):
        return branch if (test := flow.at(branch or 0)) and isinstance(test.node, ast.Assign) else line
    if symptom.kind == "fill" or symptom.cause == "open":
        return _line_of_price(flow, branch, symptom.cause) or branch
    differing = _differing(flow, ours, theirs)
    if symptom.cause == "volume" and not branch:
        return next((each.line for _, each in differing if "vol" in flow.text(each).lower()), None)
    changed = {_name(note) for note, _ in differing}
    for statement, _ in product_of_position_and_move(flow, changed):
        if branch is None or not isinstance(getattr(statement.parent, "node", None), ast.If):
            return statement.line
    return (
        branch
        or _line_of_price(flow, None, "open")
        or next((each.line for each, _ in product_of_position_and_move(flow, set())), None)
    )


def _line_of_price(flow: Flow, branch: int | None, cause: str) -> int | None:
    """Where the price of a trade is set."""
    for keyword in (node for each in flow.relevant for node in each.nodes() if isinstance(node, ast.keyword)):
        if keyword.arg in ("price", "stop_exit_price"):
            writers = flow.writers.get(keyword.value.id) if isinstance(keyword.value, ast.Name) else None
            return (
                writers[-1].line
                if writers
                and not isinstance(writers[-1].node, ast.For)
                and _is_at_an_extreme(flow, writers[-1])
                else keyword.lineno
            )
    if cause in ("target_first", "open") and branch:
        return branch
    test = flow.at(branch) if branch else None
    if test and isinstance(test.node, ast.If) and cause != "extreme":
        levels = {
            name
            for name in test.reads
            if not re.search(r"(?i)^\.?(low|high|lo|hi|l|h|i|t|df|row|i?loc|data)s?$", name)
        }
        return next(
            (each.line for each in flow.relevant if each.parent is test and each.reads & levels), None
        )
    for words in _PRICE_WORDS.get(cause, _PRICE_WORDS["gap"]):
        priced = [
            each
            for each in flow.relevant
            if each.writes and re.search(words, flow.text(each).partition("=")[2])
        ]
        if priced := [
            each for each in priced if not re.search(r"rolling|read_|download|\[\[", flow.text(each))
        ]:
            return next((each.line for each in priced if test and each.parent is test), priced[-1].line)
    # Code without loops has no branches: it chooses among prices by where the high and the low reach.
    choices = (each for each in flow.relevant if _CHOICE.search(flow.text(each)))
    return next((each.line for each in choices if any(map(_EXTREME.search, _with_inputs(flow, each)))), None)


def _with_inputs(flow: Flow, statement: Statement) -> Iterator[str]:
    """What it assigns, and what is assigned to the variables that it reads."""
    inputs = (each for name in statement.reads if name[0] != "." for each in flow.writers.get(name, []))
    return (flow.text(each).partition("=")[2] for each in (statement, *inputs))


def _is_at_an_extreme(flow: Flow, statement: Statement) -> bool:
    """Whether a price that it sets is made of a bar's high or low."""
    return any(
        _EXTREME.search(each) and not re.search(r"rolling|[<>]|\[\[", each)
        for each in _with_inputs(flow, statement)
    )


def _branch(flow: Flow, ours: Notes, theirs: Notes) -> int | None:
    """The first condition that went another way."""
    pairs = zip(ours.branches, theirs.branches, strict=False)
    return next((abs(one) for one, other in pairs if one == -other and flow.at(abs(one))), None)


def _hinted(flow: Flow, *, cheats: bool, among: range | None = None) -> int | None:
    hints = [
        each
        for each in static_hints(flow.code)
        if each.pattern.startswith("cheat") == cheats and each.pattern != "the whole table of bars"
    ]
    return next(
        (
            each.line
            for each in hints
            if (among is None or each.line in among) and (cheats or flow.at(each.line))
        ),
        None,
    )


def _operands(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.MatMult):
        return [
            each
            for side in (node.left, node.right)
            for each in (isinstance(side, ast.BinOp) and _operands(side)) or [side]
        ]
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.args:
        if node.func.attr in _PRODUCTS:
            return node.args[:2] if len(node.args) > 1 else [node.func.value, node.args[0]]
        if node.func.attr == "where":
            return node.args[:2] if len(node.args) > 2 else [node.args[0], node.func.value]
    return []


def _is_move(flow: Flow, operand: ast.expr) -> bool:
    if _MOVE.search(ast.unparse(operand)):
        return True
    columns = {name for name in names_in(operand) if name.startswith(".") and flow.writers.get(name)}
    writers = (each for name in columns or names_in(operand) for each in flow.writers.get(name, []))
    values = (ast.unparse(each.node.value) for each in writers if isinstance(each.node, ast.Assign))
    return any(
        re.search(r"pct_change\(1?\)|\.diff\(1?\)|/[^/]*\.shift\(1?\)", each)
        and not re.search(r"[<>]|rolling|ewm|sign", each)
        for each in values
    )
