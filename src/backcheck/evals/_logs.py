"""Reads a log of `inspect eval backcheck/FAMILY` as a Backcheck run, so that it can be reported."""

import logging
from pathlib import Path

from inspect_ai.log import EvalLog, EvalSample, read_eval_log, read_eval_log_sample
from inspect_ai.model import ModelOutput
from pydantic import ValidationError

from backcheck.benchmark import Result, family_named
from backcheck.errors import InputError
from backcheck.evals._caller import convert_usage
from backcheck.evals._exchange import call_seconds
from backcheck.storage import RunInfo, Usage, describe_invalid

_log = logging.getLogger(__name__)

RUN_INFO_FIELD = "backcheck_run"
"""The field of a task's metadata that holds its `RunInfo`."""
# These settings are added to a model's name, so that a report lists the model once for each value.
_SETTINGS_IN_NAME = ("reasoning_effort", "reasoning_tokens", "effort")


def read_log(path: Path) -> tuple[RunInfo, list[Result]]:
    """Return the settings and the results in a log."""
    try:
        log = read_eval_log(str(path), resolve_attachments=True, exclude_fields={"events", "messages"})
    except Exception as error:  # noqa: BLE001 - Inspect passes on whatever its readers raise.
        raise InputError(f"{path} cannot be read as a log of Inspect's ({type(error).__name__}).") from None
    if RUN_INFO_FIELD not in (log.eval.metadata or {}):
        raise InputError(
            f"{path} was not written by `inspect eval backcheck/FAMILY` of this release. For a run of "
            "`backcheck eval`, name its folder."
        )
    try:
        info = RunInfo.model_validate((log.eval.metadata or {})[RUN_INFO_FIELD])
        results = [result for sample in log.samples or [] if (result := _sample_result(log, sample))]
    except ValidationError as error:
        raise InputError(f"{path}: {describe_invalid(error)}") from None
    if not results:
        raise InputError(f"{path} holds no scored samples.")
    if log.status != "success" or any(sample.error for sample in log.samples or []):
        _log.warning(
            "%s did not finish every sample. Only the %d finished ones are counted.", path, len(results)
        )
    system_prompt = log.plan.config.system_message
    override = {"system_prompt": system_prompt} if system_prompt else {}
    # These are the distinct sets of generation settings that the requests carried.
    sent = {result.sent.key(): result.sent.model_copy(update=override) for result in results if result.sent}
    changes = {
        "name": path.stem,
        "epochs": log.eval.config.epochs or 1,
        "sent": list(sent.values()),
    }
    return info.model_copy(update=changes), results


def _sample_result(log: EvalLog, sample: EvalSample) -> Result | None:
    record = next(
        (score.metadata for score in (sample.scores or {}).values() if "suite" in (score.metadata or {})),
        None,
    )
    if not record or not record["suite"]:  # An empty `suite` field marks an item that this model skips.
        return None
    result: Result = family_named(record["suite"]).result.model_validate(record)
    # If the user replaced the task's Inspect solver, Backcheck saw no calls. Read them from Inspect's events.
    if not result.usage.seconds and log.eval.model in sample.model_usage:
        outputs = _model_outputs(log, sample)
        usages = (convert_usage(output.usage, call_seconds(output)) for output in outputs if output.usage)
        result = result.model_copy(update={"usage": sum(usages, Usage())})
    if result.mode == "agent" or result.model.startswith("baseline/"):
        return result
    config = log.plan.config
    suffix = "".join(f"@{name}={value}" for name in _SETTINGS_IN_NAME if (value := getattr(config, name)))
    return result.model_copy(update={"model": result.model + suffix})


def _model_outputs(log: EvalLog, sample: EvalSample) -> list[ModelOutput]:
    """Return the output of each call to the model under test. Events are large, so they are read late."""
    events = read_eval_log_sample(log.location, sample.id, sample.epoch).events
    return [event.output for event in events if event.event == "model" and event.model == log.eval.model]
