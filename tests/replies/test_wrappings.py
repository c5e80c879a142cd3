"""However a program is wrapped, and whatever stands around it, it comes out the same. Model-written."""

import ast
import html
import json
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import strategy

import backcheck
from backcheck.audit._program import Program
from backcheck.replies import extract_code, extract_prose, extract_script

INIT = "self.ma = bt.ind.SMA(period=10)\nself.size = 3"
NEXT = """\
if not self.position and self.data.close[0] > self.ma[0]:
    self.buy(size=self.size)
elif self.data.close[0] < self.ma[0]:
    self.close()"""
FINAL = strategy(NEXT, INIT)
DRAFT = FINAL.replace("period=10", "period=99")
HEAD = "class TradingStrategy(bt.Strategy):"
FUNCTION = "def strategy(df):\n    mean = df.Close.rolling(20).mean()\n    return df.Close > mean"
SCRIPT = """\
import pandas as pd
df = pd.read_csv("SPY.csv")
equity = (1 + df.Close.pct_change()).cumprod()
print(equity.iloc[-1])"""


def fenced(code, language="python"):
    return f"```{language}\n{code}\n```\n"


def tree(code):
    return ast.dump(ast.parse(code))


WRAPPINGS = {
    "bare": lambda code: code,
    "fence": fenced,
    "long fence": lambda code: f"````py\n{code}\n````",
    "tildes": lambda code: f"~~~\n{code}\n~~~",
    "title": lambda code: f'```python title="strategy.py"\n{code}\n```',
    "path": lambda code: f"```python:src/strategy.py\n{code}\n```",
    "braces": lambda code: f"```{{python}}\n{code}\n```",
    "code on the fence's line": lambda code: f"```python {code}```",
    "sentence after": lambda code: f"```python\n{code}\n``` That's all (I hope).",
    "sentence before": lambda code: f"Here's the code: ```python\n{code}\n```",
    "sentence before a plain fence": lambda code: f"Here's the code: ```\n{code}\n```",
    "end of turn": lambda code: f"```python\n{code}\n```<|im_end|>",
    "unclosed at an end of turn": lambda code: f"```python\n{code}\n<|eot_id|>",
    "bare end of turn": lambda code: f"{code}<\uff5cend\u2581of\u2581sentence\uff5c>",
    "tags outside": lambda code: f"<solution>```python\n{code}\n```</solution>",
    "tags inside": lambda code: f"```python\n<code>\n{code}\n</code>\n```",
    "tags alone": lambda code: f"<answer>{code}</answer>",
    "square tags": lambda code: f"[PYTHON]\n{code}\n[/PYTHON]",
    "html": lambda code: f'<pre><code class="language-python">{html.escape(code)}</code></pre>',
    "cdata": lambda code: f"<file><![CDATA[\n{code}\n]]></file>",
    "cdata on the code's lines": lambda code: f"<file><![CDATA[{code}]]></file>",
    "tool call": lambda code: json.dumps({"name": "write", "arguments": json.dumps({"content": code})}),
    "quotation": lambda code: textwrap.indent(fenced(code), "> ", lambda _: True),
    "list item": lambda code: "- Step one:\n" + textwrap.indent(fenced(code), "    "),
    "bullet on the fence's line": lambda code: "- " + textwrap.indent(fenced(code), "  ").lstrip(),
    "markdown in markdown": lambda code: f"````markdown\n## Code\n{fenced(code)}Enjoy.\n````",
    "markdown, same marks": lambda code: f"```markdown\n## Code\n{fenced(code)}Enjoy.\n```",
    "doubled": lambda code: f"```python\n```python\n{code}\n```\n```",
    "language on its own line": lambda code: f"```\npython\n{code}\n```",
    "copied from a page": lambda code: f"python\nCopy code\n{code}",
    "closed only": lambda code: f"{code}\n```\nIt's done.",
    "short closing": lambda code: f"```python\n{code}\n``",
    "json": lambda code: json.dumps({"language": "python", "code": code}),
    "fenced json": lambda code: fenced(json.dumps({"code": fenced(code)}, indent=1), "json"),
    "channels": lambda code: (
        f"<|channel|>analysis<|message|>Try\n{fenced(DRAFT)}<|end|><|start|>assistant<|channel|>final"
        f"<|message|>{code}<|return|>"
    ),
    "windows": lambda code: fenced(code).replace("\n", "\r\n"),
}
REMARKS = [
    "# ... and then we wait",
    "# same as above",
    "# rest of the code handles exits",
    "# unchanged from before\u2026",
    "# it's ``` in Markdown",
    '# a """ would open a string',
    "# </answer>",
    "'''As in\n```python\nrun()\n```\n'''",
    '"""\n...\n"""',
    'note = "```"',
    "note = '</think>'",
]
BEFORE = [
    "",
    "Sure! Here's a strategy that doesn't peek.\n\n",
    "I'll wrap it in ``` fences.\n\n",
    fenced("pip install backtrader", "bash"),
    f"A first try:\n{fenced(DRAFT)}That's wrong. Again:\n",
    "The outline:\n" + fenced(f"{HEAD}\n    def next(self):\n        ..."),
]
AFTER = [
    "",
    "\n\nIt's long only. Note: `self.buy()` fills at the next open.",
    "\nRun it:\n" + fenced("cerebro = bt.Cerebro()\ncerebro.addstrategy(TradingStrategy)\ncerebro.run()"),
    "\nOutput:\n" + fenced("Final value: 10,250 (up 2.5%)", ""),
    "\nTo tune it:\n" + fenced(f"{HEAD}\n    params = dict(period=5)\n    # ... rest unchanged"),
    "\nThe exit:\n"
    + fenced(f"{HEAD}\n    def next(self):\n        if self.ma[0] > 1:\n            self.close()"),
]


@pytest.mark.parametrize("code", [FINAL, FUNCTION, SCRIPT], ids=["class", "function", "script"])
@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_a_program_comes_out_of_any_wrapping(wrapping, code):
    reply = WRAPPINGS[wrapping](code)
    assert extract_code(reply) == code
    assert Program.read(reply, "reply.md").script.text == code


@pytest.mark.parametrize(
    "remark",
    [
        "# </think>",
        "x = 1  # Ends at </THINKING>",
        'note = """\n</think>\n"""',
        "'''</reasoning>\n'''",
        "# <|channel|>final<|message|>",
    ],
)
@pytest.mark.parametrize("wrapping", ["bare", "fence", "tags alone", "quotation", "list item", "channels"])
def test_a_reasoning_marker_in_a_comment_or_a_string_is_part_of_the_code(wrapping, remark):
    code = FINAL.replace(HEAD, f"{remark}\n{HEAD}")
    reply, draft = WRAPPINGS[wrapping](code), fenced(DRAFT.replace(HEAD, f"{remark}\n{HEAD}"))
    assert extract_code(reply) == code
    for opening in ("<think>", ""):
        reasoning = f"{opening}Perhaps:\n{draft}No.\n</think>\n"
        assert extract_code(reasoning + reply) == code
        assert extract_code(reasoning + "I give up.") is None


def test_reasoning_may_end_inside_a_comment():
    assert extract_code(f"<think>\nimport os\n# Enough.</think>\n{fenced(FINAL)}") == FINAL


def test_a_notebooks_commands_become_comments():
    assert extract_code(fenced(f"!pip install x\n%matplotlib inline\n{FINAL}")) == (
        f"# !pip install x\n# %matplotlib inline\n{FINAL}"
    )


@pytest.mark.parametrize("margin", ["", "   ", "> "])
def test_lines_count_from_the_top_of_the_reply(margin):
    first, rest = SCRIPT.split("\n", 1)
    for blocks in ([SCRIPT], [first, rest]):
        steps = (textwrap.indent(fenced(each), margin) for each in blocks)
        reply = "".join(f"1. Next:\n\n{each}\n" for each in steps)
        line = Program.read(reply, "reply.md").script.padded.count("\n")
        assert "print(equity" in reply.split("\n")[line]


@settings(max_examples=400)
@given(*map(st.sampled_from, (BEFORE, sorted(WRAPPINGS), REMARKS, AFTER)))
@pytest.mark.slow
def test_no_remark_in_a_program_and_nothing_around_it_changes_it(before, wrapping, remark, after):
    code = strategy(f"{remark}\n{NEXT}", INIT)
    assert tree(extract_code(before + WRAPPINGS[wrapping](code) + after)) == tree(code)


@pytest.mark.parametrize(
    "final",
    [
        strategy(
            "# ... the rest is as before\nif self.ma[0] > 0:\n    self.buy()\nelse:\n    self.close()", INIT
        ),
        strategy("# Same as above, with no exit.\nself.order_target_size(target=self.size)", INIT),
        strategy(NEXT, INIT, methods="def log(self, text):\n    ..."),
        strategy(NEXT, INIT, methods="def notify_order(self, order):\n    if order.alive():\n        ..."),
        FINAL.replace("TradingStrategy", "MeanCross"),
        FINAL.replace("bt.Strategy", "Strategy").replace(" as bt", " as bt\nfrom backtrader import Strategy"),
    ],
)
def test_a_whole_revision_replaces_its_draft(final):
    assert extract_code(f"{fenced(DRAFT)}Better:\n{fenced(final)}") == final


@pytest.mark.parametrize(
    "aside",
    [
        "class BuyAndHold(bt.Strategy):\n    def next(self):\n        self.order_target_percent(target=1)",
        f"{HEAD}\n    def __init__(self):\n        ...\n    def next(self):\n        self.buy(self.size)",
        f"{HEAD}\n    def __init__(self):\n        # as before\n    def next(self):\n        self.buy()",
        "class Faster(TradingStrategy):\n    params = dict(period=5)",
        "def next(self):\n    self.buy()",
    ],
)
def test_an_aside_does_not_replace_the_answer(aside):
    assert extract_code(f"{fenced(FINAL)}You could also write:\n{fenced(aside)}") == FINAL


def test_a_class_that_is_given_in_steps_is_put_together():
    start, rest = FINAL.split("\n    def next")
    reply = f"{fenced(start)}Then the rules:\n{fenced('    def next' + rest)}"
    assert tree(extract_code(reply)) == tree(FINAL)


def test_a_revision_takes_its_imports_and_constants_from_its_draft():
    draft, final = f"SIZE = 3\n{DRAFT}", FINAL.partition("\n\n")[2].replace("= 3", "= SIZE")
    assert extract_code(fenced(draft) + fenced(final)) == f"SIZE = 3\nimport backtrader as bt\n\n{final}"


def test_the_prose_is_what_is_left():
    reply = f"Long only.\n{fenced('ls', 'sh')}```python\n{FINAL}\n``` Claimed edge: none."
    assert (extract_script(reply, lambda block: False), extract_prose(reply).split()) == (
        "\n" * 5 + FINAL,
        ["Long", "only.", "Claimed", "edge:", "none."],
    )


@pytest.mark.slow
def test_the_shared_right_replies_are_faithful(shared):
    folder = shared / "cases/faults"
    verdicts = backcheck.grade(folder / "right_replies.jsonl", tasks=folder / "task0.jsonl", jobs=1)
    assert {each.reward for each in verdicts} == {1}


@pytest.mark.slow
def test_the_shared_reported_replies_run_and_trade(shared, command):
    for case in map(json.loads, (shared / "cases/reported/index.jsonl").read_text().splitlines()):
        if case["file"].endswith(".md"):
            paths = {"FILE": shared / "cases/reported" / case["file"], "MARKET": shared / "data/market"}
            found = json.loads(command(*(paths.get(each, each) for each in case["args"]), "--json")[1])
            assert {name: found[name] for name in case["expect"]} == case["expect"]
