"""Opening a run's models by name."""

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
from backcheck.evals._guard import guarded
from backcheck.evals._settings import config_of
from backcheck.options import CallOptions, split_entrant
from backcheck.storage import Journal, RunFolder, Sent

_BASELINE_JUDGES = ("baseline/accept", "baseline/reject")
_MARKUP = re.compile(r"\[/?(bold|blue|red|italic|code)[^\]]*\]")


class Models:
    """A run's models, each opened once, with their shared budget and the record of what they were sent."""

    def __init__(self, options: CallOptions) -> None:
        self.budget, self._call_timeout = TokenBudget(options.token_budget), options.call_timeout
        calls = {"max_retries": options.max_retries, "max_connections": options.max_connections}
        self._for_judges, self._for_models = calls | {"temperature": 0}, calls | options.generation()
        config_of(self._for_models)
        self._callers: dict[tuple[str, bool], Caller] = {}
        self._sent = Journal(None, Sent, Sent.key)

    def caller(self, name: str, *, as_judge: bool = False) -> Caller:
        """Finds a missing key, and makes no call."""
        if (name, as_judge) not in self._callers:
            if as_judge and name.startswith("baseline/") and name not in _BASELINE_JUDGES:
                raise InputError(f"There is no judge {name}. Choose from: {', '.join(_BASELINE_JUDGES)}.")
            model, own = split_entrant(name)
            settings = (self._for_judges if as_judge else self._for_models) | own
            config = config_of(settings).model_copy(update={"system_message": None})
            self._add(_open(model, config, self._call_timeout), name, as_judge, settings)
        return self._callers[name, as_judge]

    def adopt(self, model: Model, *, as_judge: bool = False) -> Caller:
        """One that Inspect opened. The temperature that it was given there stands."""
        if as_judge:
            model.config = config_of(self._for_judges).merge(model.config)
        settings = {"temperature": None} | ({} if as_judge else self._for_models)
        return self._add(guarded(model, self._call_timeout), str(model), as_judge, settings)

    def judge(self, name: str) -> Judge:
        return self.caller(name, as_judge=True).ask

    def keep_sent_in(self, folder: RunFolder) -> None:
        """A resumed run may make no call."""
        self._sent = folder.journal(Sent, Sent.key, suite="sent")

    def sent(self) -> list[Sent]:
        return sorted(self._sent.records(), key=Sent.key)

    def reply_limits(self) -> dict[str, JsonValue]:
        return {
            name: caller.reply_limit
            for (name, as_judge), caller in self._callers.items()
            if not (as_judge or name.startswith("baseline/"))
        }

    def _add(self, model: Model, name: str, as_judge: bool, settings: Mapping[str, Any]) -> Caller:
        is_free = name.startswith("baseline/")  # It uses no tokens, so a spent budget need not stop it.
        budget, note = (TokenBudget(), lambda _: None) if is_free else (self.budget, self._note)
        self._callers[name, as_judge] = Caller(
            model, name, budget, note, set(settings), settings.get("system_message")
        )
        return self._callers[name, as_judge]

    def _note(self, sent: Sent) -> None:
        known = self._sent.get(sent.key())
        if known is None or (sent.default_limit or 0) > (known.default_limit or 0):
            self._sent.add(sent)


def _open(name: str, config: GenerateConfig, call_timeout: float | None) -> Model:
    load_dotenv(find_dotenv(usecwd=True))  # As Inspect does, but only once its run has started.
    if "/" not in name.strip("/"):
        raise InputError(f"{name!r} is not a model's name. Write PROVIDER/NAME, such as openai/gpt-4o.")
    try:
        return guarded(get_model(name, config=config, memoize=False), call_timeout)
    except BackcheckError:
        raise
    except Exception as error:  # noqa: BLE001 - each provider has errors of its own.
        reason = " ".join(_MARKUP.sub("", str(error)).removeprefix("ERROR: ").split())
        raise InputError(f"Cannot use {name}: {reason}") from None
