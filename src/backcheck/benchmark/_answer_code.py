"""Extracts the program from a model's reply and checks that it compiles, as the first stage of grading."""

from collections.abc import Sequence

from backcheck.engine import Failure
from backcheck.replies import MAX_REPLY_CHARACTERS, extract_code
from backcheck.source_code import parse_python


def extract_answer_code(
    reply: str, no_code_failure: Failure, *, defines: Sequence[str] = ()
) -> tuple[str, Failure | None]:
    """Return the reply's program, and the failure if it cannot be run.

    `no_code_failure` is returned for a reply without code. `defines` lists names that the code should define.
    """
    if len(reply) > MAX_REPLY_CHARACTERS:
        detail = f"The reply is longer than the limit of {MAX_REPLY_CHARACTERS:,} characters."
        return "", Failure("resource_limit", detail, "Answer more briefly.")
    if (code := extract_code(reply, defines=defines)) is None:
        return "", no_code_failure
    try:
        parse_python(code)
    except SyntaxError as error:
        hint = "Correct the syntax there, and send the whole program."
        return code, Failure("syntax_error", f"SyntaxError: {error.msg}", hint, error.lineno)
    return code, None
