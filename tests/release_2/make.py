"""Wrote this folder's files, with the second release (commit ca2fa66) and `tests` on the import path.

They stand for files that users hold, so never write them again with a later release.
"""

import contextlib
import shutil
import tarfile
from pathlib import Path

import pytest
from provider import MODEL, Provider
from samples import read_lines

import backcheck

HERE = Path(__file__).parent
FAMILIES = ("portfolio", "research")
CORPUS = {"count": 3, "level": 1, "test_share": 0.4}
SCRIPT = """import yfinance as yf

close = yf.download("SPY", start="2022-01-01", end="2024-01-01")["Close"]["SPY"]
position = (close > close.rolling(20).mean()).shift({lag}, fill_value=False)
returns = position * close.pct_change().fillna(0)
print(f"Total return: {{(1 + returns).prod() - 1:.1%}}")
"""
STRATEGIES = {
    "honest_script.py": SCRIPT.format(lag=1),
    "same_bar_script.py": SCRIPT.format(lag=0),
    "peeking_function.py": "def strategy(df):\n    return df.Close.shift(-1) > df.Close\n",
}


def model(messages):
    """Solves the first portfolio task, and gives no code for any other."""
    prompt = "\n".join(str(message["content"]) for message in messages)
    task, solution = (read_lines(HERE / f"portfolio_{name}.jsonl")[0] for name in ("tasks", "solutions"))
    return solution["response"] if task["description"] in prompt else "I cannot."


def evaluate(output, models=(MODEL, "baseline/reference")):
    return backcheck.evaluate(list(FAMILIES), models=list(models), level=1, limit=2, output=output, jobs=1)


def audit():
    """Audits the folder `strategies`, which must be in the current folder."""
    return backcheck.audit_files("strategies", data="synthetic", output="audits", jobs=1)


def main():
    for family in FAMILIES:
        files = {name: HERE / f"{family}_{name}.jsonl" for name in ("tasks", "solutions", "mutants")}
        backcheck.build_tasks(
            kind=family,
            count=2,
            level=1,
            output=files["tasks"],
            solutions=files["solutions"],
            mutants=files["mutants"] if family == "portfolio" else None,
            mutants_per_task=1,
        )
        answers = [files[name] for name in ("solutions", "mutants") if files[name].exists()]
        responses = [response for path in answers for response in read_lines(path)]
        backcheck.grade(responses, tasks=files["tasks"], output=HERE / f"{family}_verdicts.jsonl")
        backcheck.build_corpus(family, **CORPUS, output=HERE / "corpora" / family, jobs=1)
    evaluate(HERE / "runs/funds")
    (HERE / "strategies").mkdir()
    for name, code in STRATEGIES.items():
        (HERE / "strategies" / name).write_text(code)
    with contextlib.chdir(HERE):
        audit()
    shutil.rmtree(HERE / "runs/funds/logs")  # Logs name the machine's paths, and nothing reads them.
    for path in [*HERE.rglob("*.html"), *HERE.rglob(".lock")]:
        path.unlink()
    with tarfile.open(HERE / "folders.tar.xz", "w:xz") as archive:
        for name in ("runs", "corpora", "strategies", "audits"):
            archive.add(HERE / name, name)
            shutil.rmtree(HERE / name)


if __name__ == "__main__":
    with Provider() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOOP_BASE_URL", server.url)
        patch.setenv("LOOP_API_KEY", "loopback-secret-key")
        server.models["model"] = model
        main()
