"""Opens a run's language models by name, and records the generation settings that their requests carried.

A judge is a model that assesses answers. It has settings of its own, such as a temperature of 0.
"""

import re
from collections.abc import Mapping
from typing import Any

from dotenv import find_dotenv, load_dotenv
from inspect_ai.model import GenerateConfig, Model, get_model
from pydantic import JsonValue

from backcheck.benchmark import Judge
from backcheck.errors import BackcheckError, InputError
from backcheck.evals._budget import TokenBudget
from backcheck.evals._caller import Caller
from backcheck.evals._guard import guard_requests
from backcheck.evals._settings import generate_config
from backcheck.options import CallOptions, split_entrant
from backcheck.storage import Journal, RunFolder, Sent

_BASELINE_JUDGES = ("baseline/accept", "baseline/reject")
_RICH_MARKUP = re.compile(r"\[/?(bold|blue|red|italic|code)[^\]]*\]")


class Models:
    """A run's models. Each is opened once, and they share one budget of tokens."""

    def __init__(self, options: CallOptions) -> None:
        self.budget = TokenBudget(options.token_budget)
        self._call_timeout = options.call_timeout
        connection = {"max_retries": options.max_retries, "max_connections": options.max_connections}
        self._judge_settings = connection | {"temperature": 0}
        self._model_settings = connection | options.generation_settings()
        generate_config(self._model_settings)  # Refuses a mistyped setting before any work is done.
        self._callers: dict[tuple[str, bool], Caller] = {}  # The key is (name, as_judge).
        self._sent = Journal(None, Sent, Sent.key)  # Kept in memory until `persist_sent_settings` is called.

    def caller(self, name: str, *, as_judge: bool = False) -> Caller:
        """Open a model without calling it. Raise `InputError` for a wrong name or a missing API key."""
        if (name, as_judge) not in self._callers:
            if as_judge and name.startswith("baseline/") and name not in _BASELINE_JUDGES:
                raise InputError(f"There is no judge {name}. Choose from: {', '.join(_BASELINE_JUDGES)}.")
            model, settings_in_name = split_entrant(name)
            settings = (self._judge_settings if as_judge else self._model_settings) | settings_in_name
            # `Caller` adds the system prompt itself, so Inspect must not add it too.
            config = generate_config(settings).model_copy(update={"system_message": None})
            self._add(_open_model(model, config, self._call_timeout), name, as_judge, settings)
        return self._callers[name, as_judge]

    def adopt(self, model: Model, *, as_judge: bool = False) -> Caller:
        """Return a caller for a model that `inspect eval` opened. The model keeps its own temperature."""
        if as_judge:
            model.config = generate_config(self._judge_settings).merge(model.config)
        # `Caller` sends its default temperature only if "temperature" is not among these settings.
        settings = {"temperature": None} | ({} if as_judge else self._model_settings)
        return self._add(guard_requests(model, self._call_timeout), str(model), as_judge, settings)

    def judge(self, name: str) -> Judge:
        return self.caller(name, as_judge=True).ask

    def persist_sent_settings(self, folder: RunFolder) -> None:
        """Save the generation settings of each request in the run's folder.

        A resumed run can then report those settings even if it calls no model.
        """
        self._sent = folder.journal(Sent, Sent.key, name="sent")

    def sent(self) -> list[Sent]:
        """Return each distinct set of settings that a request has carried."""
        return sorted(self._sent.records(), key=Sent.key)

    def reply_limits(self) -> dict[str, JsonValue]:
        """Return the limit on a reply's tokens for each model under test."""
        return {
            name: caller.reply_limit
            for (name, as_judge), caller in self._callers.items()
            if not (as_judge or name.startswith("baseline/"))
        }

    def _add(self, model: Model, name: str, as_judge: bool, settings: Mapping[str, Any]) -> Caller:
        if name.startswith("baseline/"):  # A baseline uses no tokens, so a spent budget need not stop it.
            caller = Caller(model, name, TokenBudget(), lambda _: None, settings)
        else:
            caller = Caller(model, name, self.budget, self._record_sent, settings)
        self._callers[name, as_judge] = caller
        return caller

    def _record_sent(self, sent: Sent) -> None:
        """Store a request's settings if they are new, or if they show a higher default token limit."""
        known = self._sent.get(sent.key())
        if known is None or (sent.default_limit or 0) > (known.default_limit or 0):
            self._sent.add(sent)


def _open_model(name: str, config: GenerateConfig, call_timeout: float | None) -> Model:
    load_dotenv(find_dotenv(usecwd=True))  # Inspect does this too, but only once its run has started.
    if "/" not in name.strip("/"):
        raise InputError(f"{name!r} is not a model's name. Write PROVIDER/NAME, such as openai/gpt-4o.")
    try:
        return guard_requests(get_model(name, config=config, memoize=False), call_timeout)
    except BackcheckError:
        raise
    except Exception as error:  # noqa: BLE001 - each provider has errors of its own.
        reason = " ".join(_RICH_MARKUP.sub("", str(error)).removeprefix("ERROR: ").split())
        raise InputError(f"Cannot use {name}: {reason}") from None
