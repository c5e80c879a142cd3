"""Implements `backcheck doctor`, which reports on this machine's sandbox, language models and price data."""

import os
from typing import Any

from dotenv import dotenv_values, find_dotenv

from backcheck.engine import Engine
from backcheck.errors import SandboxError
from backcheck.families.codegen import BASELINES, CASH, COMMISSION
from backcheck.market import Market
from backcheck.storage import EXTRAS, available_cores, cache_folder, missing_extra, versions


def diagnose() -> dict[str, Any]:
    """Return what `backcheck doctor --json` prints. No model is called and nothing is downloaded."""
    variables = {**dotenv_values(find_dotenv(usecwd=True)), **os.environ}
    return {
        "versions": versions(),
        "cores": available_cores(),
        "confinement": _test_confinement(),
        "models": {
            "keys_set": sorted(
                name for name, value in variables.items() if name.endswith("_API_KEY") and value
            ),
            "local_installed": not missing_extra("local"),
            # Each downloaded model has a folder named NAME-HASH, which holds a chat.json.
            "local_downloaded": sorted(
                {path.parent.name.rpartition("-")[0] for path in cache_folder("models").rglob("chat.json")}
            ),
        },
        "data": {
            "cache": str(cache_folder("")),
            "yahoo_cached": sorted(path.stem for path in cache_folder("yahoo").glob("*.parquet")),
        },
        "ray_installed": not missing_extra("ray"),
        "extras_to_install": {name: command for name in EXTRAS if (command := missing_extra(name))},
    }


def _test_confinement() -> dict[str, Any]:
    """Test that a backtest runs in the sandbox, and that code there cannot read a file outside it."""
    bars = Market(start="2024-01-01", end="2024-07-01").bars(None, None)
    try:
        with Engine() as engine:
            if not engine.confined:
                return {"available": False, "detail": "Code runs unconfined, as the environment allows."}
            backtest = engine.run(BASELINES["template"], bars, cash=CASH, commission=COMMISSION)
            # The sandbox must stop this code from reading a file outside it.
            probe = engine.run(f"open({__file__!r}).read()", bars, cash=CASH, commission=COMMISSION)
    except SandboxError as error:
        return {"available": False, "detail": str(error)}
    if backtest.error or not probe.error or probe.error.name != "forbidden_operation":
        return {
            "available": False,
            "detail": backtest.error.detail if backtest.error else "A test run could read a file outside.",
        }
    return {
        "available": True,
        "detail": "Landlock and seccomp: a test backtest ran, and was refused a file outside.",
    }
