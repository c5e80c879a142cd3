"""Splits a language model's reply into prose and Python code.

The code may be in a fence, inside tags, or bare. A fence is a Markdown code delimiter, such as three
backticks. A tag is markup such as `<code>`. Bare code has no fence, so Python's syntax is used to find where
it begins and ends.

The imported function `skeleton` returns code with its comments removed and its strings emptied.
"""

import ast
import re
import textwrap
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from backcheck.source_code import STRING_OR_COMMENT, skeleton, try_parse

# These limits are far beyond any real reply. They bound the time spent on a hostile one.
_MAX_PIECES = 4000
_MAX_FENCES_IN_COMMENTS = 3
_MAX_LEAD_IN_CHARACTERS = 80
_MAX_TAG_CHARACTERS = 400

_STATEMENT_START = (
    r"(?:import [\w.]+(?: as \w+)?(?=[ \t]*(?:[,;#]|$))|from [\w.]+ import "
    r"|class \w+ *[(:]|def \w+ *\(|@\w)"
)
STATEMENT = re.compile(rf"^[ \t]*{_STATEMENT_START}", re.MULTILINE)
"""Matches a line that can only be code: an import, a definition or a decorator."""

# Bare code may share its first line with a tag, or with a lead-in such as "Here it is:".
_BARE_START = re.compile(rf"(?:^|(?<=[>\]\[`])|(?<=:) )(?=[ \t]*{_STATEMENT_START})", re.MULTILINE)
_CODE_START = re.compile(rf"(?P<fence>`{{3,}}|~{{3,}})|{_BARE_START.pattern}", re.MULTILINE)
# The rest of an opening fence's line, whose first word names the language.
_FENCE_INFO = re.compile(r"[ \t]*(?P<info>(?P<language>[\w+.-]{0,40}).{0,200})")
# A name for Python, a Python file name, or no language at all.
_PYTHON_LANGUAGE = re.compile(r"(?i)i?py(thon)?[\d.]*|\w+\.py|")
_LANGUAGE_LINE = re.compile(r"\A(?i:python3?|py)[ \t]*\n+")
# One line of code, which continues through any multi-line string.
_CODE_LINE = re.compile(rf"(?:[^\n#'\"]+|{STRING_OR_COMMENT.pattern})*+", re.DOTALL)
_TRAILING_TAGS = re.compile(r"(?:(?:<[^<>\n]{1,40}>|\[/\w+\]|\]\]>|`+)[ \t]*){1,8}$")
_LOOKS_LIKE_CODE = re.compile(
    r"\s|$|[@#]|[)\]}](?!.*>$)|[rbfu]*['\"]|(?:class|def|import|from|return|async|assert|raise|del|pass)\b"
    r"|(?:if|elif|else|for|while|with|try|except|finally)\b(?!.*[a-z][.!]$)"
    r"|[\w.]+[(\[]|[\w.]+(?:, *[\w.]+)*(?:: *[\w.\[\]|]+)? *[-+*/]?="
)
_ASSIGNMENT_CALL_OR_MAGIC = re.compile(r"^[ \t]*(?:[\w.]+ *=|[\w.]+\(|[!%]\w)", re.MULTILINE)
# Matches if the next line that is not blank is indented like the body of a class.
_CLASS_CONTINUES = re.compile(r"(?:[ \t]*\n)+[ \t]+(?:def |self\.|return\b|if .*:$)", re.MULTILINE)


class Piece(NamedTuple):
    """A stretch of a reply: prose, code in a Markdown fence, or code with no fence."""

    kind: Literal["prose", "fenced", "bare"]
    text: str


def is_program(text: str) -> bool:
    """Return whether the whole text is Python code.

    A last line with a single word, such as "Done", is valid Python but is really prose. Such a text is not
    counted as code.
    """
    tree = try_parse(text) if STATEMENT.search(text) else None
    if not tree or not tree.body:
        return False
    last = tree.body[-1]
    is_word = isinstance(last, ast.Expr | ast.AnnAssign) and isinstance(last.value, ast.Name | None)
    return not is_word


def split_pieces(text: str) -> list[Piece]:
    """Split the text into prose and Python, in order. Blocks in other languages are left out."""
    return list(islice(_scan_pieces(text), _MAX_PIECES))


def _scan_pieces(text: str) -> Iterator[Piece]:
    prose_start = position = 0
    while position < len(text) and (opening := _CODE_START.search(text, position)):
        if not opening["fence"]:
            code_start, position, code = _read_bare_code(text, prose_start, opening.end())
            yield Piece("prose", text[prose_start:code_start])
            yield Piece("bare", code)
        elif block := _read_fenced_block(text, prose_start, opening):
            position, code = block
            yield Piece("prose", text[prose_start : opening.start()])
            if code.strip():
                yield Piece("fenced", code)
        else:
            position = opening.end()
            continue
        prose_start = position
    yield Piece("prose", text[prose_start:])


def _read_fenced_block(text: str, prose_start: int, opening: re.Match[str]) -> tuple[int, str] | None:
    """Return the position after the block and the block's code, which is "" if it is not Python.

    Return None if the fence opens no block, as when a sentence only mentions it.

    `prose_start` is where the prose before the fence begins, and `opening` is the match of the fence.
    """
    fence = opening["fence"]
    fence_line = _FENCE_INFO.match(text, opening.end())
    assert fence_line
    info, language = fence_line["info"], fence_line["language"]
    # Code may start on the fence's own line, with or without a language before it.
    inline_code = next((rest for rest in (info, info[len(language) :]) if STATEMENT.match(rest)), "")

    lead_in_start = max(opening.start() - _MAX_LEAD_IN_CHARACTERS, prose_start)
    lead_in = text[lead_in_start : opening.start()].rpartition("\n")[2]
    is_in_sentence = lead_in.strip() and (not language or " " in info.strip())
    is_code_next = STATEMENT.match(text, fence_line.end() + 1) and text[fence_line.end()] == "\n"
    if not inline_code and (fence in info or (is_in_sentence and not is_code_next)):
        return None
    if language.lower() in ("markdown", "md"):
        return fence_line.end(), ""  # The content of a Markdown block is read as more of the reply.

    code_start = fence_line.end() - len(inline_code.lstrip())
    code_end, block_end = _find_block_end(text, code_start, fence)
    code = _trim_to_code(text[code_start:code_end])
    is_python = inline_code or _PYTHON_LANGUAGE.fullmatch(language) or is_program(code)
    return block_end, code if is_python else ""


def _find_block_end(text: str, start: int, fence: str) -> tuple[int, int]:
    """Return the positions before and after the closing fence. The block may be unclosed."""
    candidates = _candidate_ends(text, start, fence[:3])
    last_candidate = candidates[-1]
    markdown_fence = re.compile(rf"{fence}[ \t]*$|^[ \t]*{fence}", re.MULTILINE)
    first_fence = markdown_fence.search(text, start, last_candidate + 3)
    end = first_fence.start() if first_fence else last_candidate
    if text[end:last_candidate].strip() or len(candidates) > 1:
        # Some fence is inside a string or a comment, so take the longest block that parses.
        end = next((stop for stop in reversed(candidates) if try_parse(_trim_to_code(text[start:stop]))), end)
    # A fence followed by "python" opens the next block, so it is left unconsumed.
    closing = re.compile(rf"[ \t]*{fence[0]}*(?P<opens_next>(?i:python3?|py)\s)?").match(text, end)
    return end, closing.end() if closing and not closing["opens_next"] else end


def _candidate_ends(text: str, start: int, fence: str) -> list[int]:
    """List the positions at which a block may end, in order.

    The last position is normally the first fence outside strings and comments, or else the end of the text.
    Before it come any fences that end a comment, since a model may close a block on a comment's line.
    """
    comment_ends: list[int] = []
    for token in re.compile(f"{fence}|{STRING_OR_COMMENT.pattern}", re.DOTALL).finditer(text, start):
        if token[0] == fence:
            return [*comment_ends, token.start()]
        if token[0].startswith("#") and token[0].rstrip().endswith(fence):
            comment_ends.append(token.start() + len(token[0].rstrip().rstrip(fence[0])))
            if len(comment_ends) > _MAX_FENCES_IN_COMMENTS:
                return comment_ends
    return [*comment_ends, len(text)]


def _trim_to_code(body: str) -> str:
    """Remove any tags or sentences around the code in a fenced block, if what remains is valid."""
    code = _LANGUAGE_LINE.sub("", textwrap.dedent(body).strip("\n"))
    opening = _BARE_START.search(code)
    if not opening or is_program(code):
        return code
    start, end, trimmed = _read_bare_code(code, 0, opening.end())
    removed = skeleton(f"{code[:start]}\n{code[end:]}")
    loses_code = STATEMENT.search(removed) or _ASSIGNMENT_CALL_OR_MAGIC.search(removed)
    return trimmed if not loses_code and try_parse(trimmed) else code


def _read_bare_code(text: str, prose_start: int, start: int) -> tuple[int, int, str]:
    """Return the start, end and text of the unfenced code around the statement at `start`."""
    indent = re.compile(r"[ \t]*").match(text, start)[0]  # type: ignore[index]
    end = _find_bare_end(text, start, indent)
    # Extend the code upwards, over any assignments and comments before the first statement.
    while start > prose_start and text[start - 1] == "\n":
        line_above = max(text.rfind("\n", prose_start, start - 1) + 1, prose_start)
        if not re.match(rf"{indent}(\w+ *=|#)|\s*$", text[line_above : start - 1]):
            break
        start = line_above
    code = "\n".join(line.removeprefix(indent) for line in text[start:end].split("\n")).strip("\n")
    if try_parse(code):
        return start, end, code
    untagged_tail = _TRAILING_TAGS.sub("", code[-_MAX_TAG_CHARACTERS:].rstrip())
    untagged = (code[:-_MAX_TAG_CHARACTERS] + untagged_tail).rstrip()
    if try_parse(untagged):
        return start, end, untagged
    # The code is invalid. End it at the next fence, so that it does not include a later fenced block.
    if (fence_start := text.find("```", start, end)) >= 0:
        return start, fence_start, text[start:fence_start].strip("\n")
    return start, end, code


def _find_bare_end(text: str, start: int, indent: str) -> int:
    """Return the position of the first prose, tag or fence after unfenced code.

    Prose in the middle of a class stays in the code, where it is reported as a syntax error.
    """
    position = start
    open_brackets = 0
    while position <= len(text) and (raw_line := _CODE_LINE.match(text, position)):
        line = skeleton(raw_line[0]).removeprefix(indent)
        is_code = (
            open_brackets > 0 or _LOOKS_LIKE_CODE.match(line) or _CLASS_CONTINUES.match(text, raw_line.end())
        )
        if position > start and (not is_code or line.lstrip().startswith("```")):
            return position
        open_brackets += sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))
        ends_in_tag = line[:1].isspace() and _TRAILING_TAGS.search(line[-_MAX_TAG_CHARACTERS:])
        if "```" in line or (open_brackets <= 0 and ends_in_tag):
            return raw_line.end()
        position = raw_line.end() + 1
    return len(text)
