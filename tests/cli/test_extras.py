import subprocess
import sys
import tomllib
from pathlib import Path

from backcheck.storage import EXTRAS

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
NEEDS = {
    "eval codegen --model baseline/idle -o run": "eval",
    "audit strategy.py --judge baseline/accept": "eval",
    "mcp": "mcp",
    "corpus --kind quiz --count 1 --ray -o corpus": "ray",
}
WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["inspect_ai", "openai", "mcp", "ray"]))
from backcheck.cli import main
from backcheck.rewards import compute_score

print(compute_score("backcheck/quiz", "<<< B >>>", "B"))
for command in sys.argv[1:]:
    try:
        main(command.split())
    except SystemExit as ended:
        print(ended.code)
"""


def test_without_extras_a_reward_works_and_each_command_names_what_it_needs(tmp_path):
    (tmp_path / "strategy.py").write_text("def strategy(df):\n    return df.Close > df.Open\n")
    arguments = [sys.executable, "-c", WITHOUT_EXTRAS, *NEEDS]
    run = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout.split() == ["1.0", *["2"] * len(NEEDS)], run.stderr
    assert [line.partition("Run: ")[2] for line in run.stderr.splitlines()] == [
        f"pip install 'backcheck[{extra}]'" for extra in NEEDS.values()
    ]


def test_all_holds_every_extra_and_the_base_holds_nothing_that_trainers_pin():
    extras = PROJECT["optional-dependencies"]
    assert extras.keys() == {"all", *EXTRAS}
    assert set(extras["all"][0].removeprefix("backcheck[").removesuffix("]").split(",")) == EXTRAS.keys()
    assert not [each for each in PROJECT["dependencies"] if each.startswith(("openai", "inspect", "mcp"))]
