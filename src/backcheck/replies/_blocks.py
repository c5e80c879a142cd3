"""Where code begins and ends in a reply. Python's syntax decides, so any wrapping will do."""

import ast
import re
import textwrap
from collections.abc import Iterator
from typing import Literal, NamedTuple

from backcheck.source_code import STRING_OR_COMMENT, skeleton, try_parse

_COMMENTS_TRIED = 3

_OPENER = (
    r"(?:import [\w.]+(?: as \w+)?(?=[ \t]*(?:[,;#]|$))|from [\w.]+ import "
    r"|class \w+ *[(:]|def \w+ *\(|@\w)"
)
STATEMENT = re.compile(rf"^[ \t]*{_OPENER}", re.MULTILINE)
# A tag or a lead-in may share the first line of bare code.
_BARE_START = re.compile(rf"(?:^|(?<=[>\]\[`])|(?<=:) )(?=[ \t]*{_OPENER})", re.MULTILINE)
_START = re.compile(rf"(?P<marks>`{{3,}}|~{{3,}})|{_BARE_START.pattern}", re.MULTILINE)
_INFO = re.compile(r"[ \t]*(?P<info>(?P<language>[\w+.-]{0,40}).{0,200})")
_PYTHON = re.compile(r"(?i)i?py(thon)?[\d.]*|\w+\.py|")
_LANGUAGE_LINE = re.compile(r"\A(?i:python3?|py)[ \t]*\n+")
_LINE = re.compile(rf"(?:[^\n#'\"]+|{STRING_OR_COMMENT.pattern})*+", re.DOTALL)
_TAGS = re.compile(r"(?:(?:<[^<>\n]{1,40}>|\[/\w+\]|\]\]>|`+)[ \t]*){1,8}$")
_CODE_LINE = re.compile(
    r"\s|$|[@#]|[)\]}](?!.*>$)|[rbfu]*['\"]|(?:class|def|import|from|return|async|assert|raise|del|pass)\b"
    r"|(?:if|elif|else|for|while|with|try|except|finally)\b(?!.*[a-z][.!]$)"
    r"|[\w.]+[(\[]|[\w.]+(?:, *[\w.]+)*(?:: *[\w.\[\]|]+)? *[-+*/]?="
)
_CLASS_GOES_ON = re.compile(r"(?:[ \t]*\n)+[ \t]+(?:def |self\.|return\b|if .*:$)", re.MULTILINE)


class Piece(NamedTuple):
    kind: Literal["prose", "fenced", "bare"]
    text: str


def is_program(text: str) -> bool:
    """Whether all of it is code. A last word such as "Done" is valid Python, but is not."""
    tree = try_parse(text) if STATEMENT.search(text) else None
    if not tree or not tree.body:
        return False
    last = tree.body[-1]
    is_word = isinstance(last, ast.Expr | ast.AnnAssign) and isinstance(last.value, ast.Name | None)
    return not is_word


def pieces(text: str) -> Iterator[Piece]:
    """Its prose and its Python, in order and in one pass. The last fence may be unclosed."""
    kept = position = 0
    while position < len(text) and (found := _START.search(text, position)):
        if not found["marks"]:
            start, position, code = _bare(text, kept, found.end())
            piece: Piece | None = Piece("bare", code)
        elif block := _fenced(text, kept, found):
            start, (position, code) = found.start(), block
            piece = Piece("fenced", code) if code.strip() else None
        else:
            position = found.end()
            continue
        yield from filter(None, [Piece("prose", text[kept:start]), piece])
        kept = position
    yield Piece("prose", text[kept:])


def _fenced(text: str, kept: int, fence: re.Match[str]) -> tuple[int, str] | None:
    """Where the text goes on, and the block if it is Python. None if the marks open no block."""
    line = _INFO.match(text, fence.end())
    assert line
    info, language, marks = line["info"], line["language"], fence["marks"]
    before = text[max(fence.start() - 80, kept) : fence.start()].rpartition("\n")[2]
    first_line = next((each for each in (info, info[len(language) :]) if STATEMENT.match(each)), "")
    is_mention = before.strip() and (not language or " " in info.strip())
    opens_code = STATEMENT.match(text, line.end() + 1) and text[line.end()] == "\n"
    if not first_line and (marks in info or (is_mention and not opens_code)):
        return None
    if language.lower() in ("markdown", "md"):
        return line.end(), ""  # What it holds is more of the reply.
    start = line.end() - len(first_line.lstrip())
    end, position = _end_of_block(text, start, marks)
    code = _trimmed(text[start:end])
    return position, code if first_line or _PYTHON.fullmatch(language) or is_program(code) else ""


def _end_of_block(text: str, start: int, marks: str) -> tuple[int, int]:
    """Where the code ends, and where the text goes on."""
    ends = _ends(text, start, marks[:3])
    first = re.compile(rf"{marks}[ \t]*$|^[ \t]*{marks}", re.MULTILINE).search(text, start, ends[-1] + 3)
    end = first.start() if first else ends[-1]
    if text[end : ends[-1]].strip() or len(ends) > 1:  # Marks in a string or a comment: parsing decides.
        end = next((each for each in reversed(ends) if try_parse(_trimmed(text[start:each]))), end)
    closing = re.compile(rf"[ \t]*{marks[0]}*(?P<opens>(?i:python3?|py)\s)?").match(text, end)
    return end, closing.end() if closing and not closing["opens"] else end


def _ends(text: str, start: int, marks: str) -> list[int]:
    """Fences that end a comment, and last the first fence that is in no string or comment."""
    in_comment: list[int] = []
    for token in re.compile(f"{marks}|{STRING_OR_COMMENT.pattern}", re.DOTALL).finditer(text, start):
        if token[0] == marks:
            return [*in_comment, token.start()]
        if token[0][0] == "#" and token[0].rstrip().endswith(marks):
            in_comment.append(token.start() + len(token[0].rstrip().rstrip(marks[0])))
            if len(in_comment) > _COMMENTS_TRIED:
                return in_comment
    return [*in_comment, len(text)]


def _trimmed(body: str) -> str:
    """Less any tags or sentences around the code, if what is left is valid."""
    code = _LANGUAGE_LINE.sub("", textwrap.dedent(body).strip("\n"))
    if not (found := _BARE_START.search(code)) or is_program(code):
        return code
    start, end, inner = _bare(code, 0, found.end())
    rest = skeleton(f"{code[:start]}\n{code[end:]}")
    has_more = STATEMENT.search(rest) or re.search(r"(?m)^[ \t]*(?:[\w.]+ *=|[\w.]+\(|[!%]\w)", rest)
    return inner if not has_more and try_parse(inner) else code


def _bare(text: str, kept: int, start: int) -> tuple[int, int, str]:
    """The start, end and text of unfenced code: from a statement up to the first prose or tag."""
    indent = re.compile(r"[ \t]*").match(text, start)[0]  # type: ignore[index]
    end = _end_of_bare(text, start, indent)
    while start > kept and text[start - 1] == "\n":  # Constants and comments above the first import.
        above = max(text.rfind("\n", kept, start - 1) + 1, kept)
        if not re.match(rf"{indent}(\w+ *=|#)|\s*$", text[above : start - 1]):
            break
        start = above
    code = "\n".join(line.removeprefix(indent) for line in text[start:end].split("\n")).strip("\n")
    untagged = (code[:-400] + _TAGS.sub("", code[-400:].rstrip())).rstrip()
    if not try_parse(code):
        if try_parse(untagged):
            return start, end, untagged
        if (fence := text.find("```", start, end)) >= 0:  # What does not parse cannot hide a fence.
            return start, fence, text[start:fence].strip("\n")
    return start, end, code


def _end_of_bare(text: str, start: int, indent: str) -> int:
    """Prose in the middle of a class stays in it, as the error that it is."""
    position, depth = start, 0
    while position <= len(text) and (found := _LINE.match(text, position)):
        line = STRING_OR_COMMENT.sub(lambda each: "" if each[0][0] == "#" else '""', found[0])
        line = line.removeprefix(indent)
        is_prose = depth <= 0 and not _CODE_LINE.match(line) and not _CLASS_GOES_ON.match(text, found.end())
        if position > start and (is_prose or line.lstrip().startswith("```")):
            return position
        depth += sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))
        if "```" in line or (depth <= 0 and line[:1].isspace() and _TAGS.search(line[-200:])):
            return found.end()
        position = found.end() + 1
    return len(text)
