"""The logs of `inspect eval backcheck/FAMILY`, read as runs."""

import logging
from pathlib import Path

from inspect_ai.log import EvalLog, EvalSample, read_eval_log
from pydantic import ValidationError

from backcheck.benchmark import Result, family_named
from backcheck.errors import InputError
from backcheck.evals._caller import usage_of
from backcheck.storage import RunInfo, describe_invalid

_log = logging.getLogger(__name__)

INFO = "backcheck_run"
"""Where a task's metadata holds its `RunInfo`."""
_SETTINGS_THAT_NAME = ("reasoning_effort", "reasoning_tokens", "effort")


def read_log(path: Path) -> tuple[RunInfo, list[Result]]:
    try:
        log = read_eval_log(str(path), resolve_attachments=True, exclude_fields={"events", "messages"})
    except Exception as error:  # noqa: BLE001 - Inspect passes on whatever its readers raise.
        raise InputError(f"{path} cannot be read as a log of Inspect's ({type(error).__name__}).") from None
    if INFO not in (log.eval.metadata or {}):
        raise InputError(
            f"{path} was not written by `inspect eval backcheck/FAMILY` of this release. For a run of "
            "`backcheck eval`, name its folder."
        )
    try:
        info = RunInfo.model_validate((log.eval.metadata or {})[INFO])
        lines = [line for sample in log.samples or [] if (line := _line(log, sample))]
    except ValidationError as error:
        raise InputError(f"{path}: {describe_invalid(error)}") from None
    if not lines:
        raise InputError(f"{path} holds no scored samples.")
    if log.status != "success" or any(sample.error for sample in log.samples or []):
        _log.warning("%s did not finish every sample. Only the %d that it did are counted.", path, len(lines))
    told = {"system_prompt": log.plan.config.system_message} if log.plan.config.system_message else {}
    sent = {each.sent.key(): each.sent.model_copy(update=told) for each in lines if each.sent}
    changes = {
        "name": path.stem,
        "epochs": log.eval.config.epochs or 1,
        "sent": list(sent.values()),
    }
    return info.model_copy(update=changes), lines


def _line(log: EvalLog, sample: EvalSample) -> Result | None:
    record = next(
        (score.metadata for score in (sample.scores or {}).values() if "suite" in (score.metadata or {})),
        None,
    )
    if not record or not record["suite"]:
        return None
    line: Result = family_named(record["suite"]).result.model_validate(record)
    if not line.usage.seconds and (counted := sample.model_usage.get(log.eval.model)):  # A user's own solver.
        line = line.model_copy(update={"usage": usage_of(counted, sample.working_time or 0)})
    config = log.plan.config
    settings = "".join(f"@{name}={value}" for name in _SETTINGS_THAT_NAME if (value := getattr(config, name)))
    return (
        line
        if line.mode == "agent" or line.model.startswith("baseline/")
        else line.model_copy(update={"model": line.model + settings})
    )
