import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import IDLE, TRADES, strategy

from backcheck.replies import extract_code
from backcheck.source_code import parse_python, without_prose


def fenced(code, language="python"):
    return f"```{language}\n{code}\n```\n"


@pytest.mark.parametrize(
    "reply",
    [
        TRADES,
        TRADES.replace("\n", "\r\n"),
        fenced(TRADES),
        fenced(TRADES, ""),
        fenced(TRADES, "Python"),
        f"~~~py\n{TRADES}\n~~~",
        f"```python\n{TRADES}",
        f"```python\n{TRADES}```",
        f"Here it is: ```python\n{TRADES}\n```",
        "1. The code:\n" + textwrap.indent(fenced(TRADES), "   "),
        f"Here is the strategy:\n\n{TRADES}\n\nThis buys once, and then holds.",
        f"<think>Perhaps {fenced(IDLE)}</think>\n{fenced(TRADES)}",
        f"Perhaps\n{fenced(IDLE)}</think>\n{TRADES}",
        fenced("pip install backtrader", "bash") + fenced(TRADES),
        f"A first try:\n{fenced(IDLE)}Corrected:\n{fenced(TRADES)}",
        fenced(TRADES) + "Run it:\n" + fenced("cerebro = bt.Cerebro()\ncerebro.addstrategy(TradingStrategy)"),
        fenced(TRADES)
        + "To tune:\n"
        + fenced("class TradingStrategy(bt.Strategy):\n    params = dict(a=1)\n    ..."),
    ],
)
def test_the_answer_is_found(reply):
    assert extract_code(reply) == TRADES


def test_blocks_that_the_answer_needs_come_with_it():
    answer = "class TradingStrategy(bt.Strategy):\n    def next(self):\n        helper()"
    blocks = [
        "import backtrader as bt",
        "SIZE = 3",
        "def helper():\n    return SIZE",
        answer,
        "cerebro.run()",
    ]
    assert extract_code("".join(map(fenced, blocks))).endswith(f"{blocks[2]}\n\n{answer}")
    assert set(extract_code("".join(map(fenced, blocks))).split("\n\n")) == set(blocks[:4])


def test_a_fence_inside_a_string_is_part_of_the_code():
    code = strategy(top=f'"""Usage:\n{fenced("run()")}"""')
    assert extract_code(code) == code
    assert extract_code(fenced(code)) == code


def test_a_broken_last_answer_is_not_replaced_by_an_earlier_draft():
    broken = TRADES.replace("def next(self):", "def next(self)")
    assert extract_code(fenced(IDLE) + fenced(broken)) == broken
    assert extract_code(broken) == broken


@pytest.mark.parametrize("reply", ["", "Sorry", "I would buy (when it is low).", f"<think>{fenced(TRADES)}"])
def test_a_reply_without_an_answer_has_no_code(reply):
    assert extract_code(reply) is None


@pytest.mark.parametrize(
    "code", ["return 1", "x = '\0", "(" * 5000, "x = " + "-" * 100_000 + "1", "x = 1\n" * 50_000], ids=len
)
def test_whatever_python_refuses_is_a_syntax_error(code):
    with pytest.raises(SyntaxError):
        parse_python(code)


@given(
    st.lists(
        st.sampled_from([*TRADES.split("\n"), "```", "```python", "<think>", "</think>", "So:", '"""', "\0"])
    )
)
def test_any_jumble_gives_lines_of_the_reply_or_nothing(lines):
    code = extract_code("\n".join(lines)) or ""
    assert all(line.strip() in "\n".join(lines) for line in code.split("\n"))


def test_comments_and_docstrings_are_removed():
    assert (
        without_prose('"""Pass it."""\ndef f():\n    "Pass it."\nx = "kept"  # Pass it.')
        == "def f():\n    pass\nx = 'kept'"
    )
