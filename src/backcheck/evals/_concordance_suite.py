"""Models delivering prose and code, resumably."""

from collections.abc import Mapping
from functools import partial
from itertools import islice, product

import anyio
import inspect_ai
from inspect_ai.model import ChatMessageAssistant, ChatMessageUser
from inspect_ai.solver import TaskState

from backcheck.audit import claim_prompt, fidelity_prompt, read_fidelity, with_judges_reading
from backcheck.engine import Engine
from backcheck.errors import SandboxError, UnscoredError
from backcheck.evals._journalled import Outcome, journalled_task
from backcheck.evals._models import Caller, warn_if_own_judge
from backcheck.evals._run import Plan, refuse_if_left_out
from backcheck.families.concordance import (
    BASELINES,
    DELIVERIES,
    SEED,
    TEMPERATURE,
    Asset,
    ConcordanceResult,
    measure,
    prompts,
)
from backcheck.runs import Journal, Progress, RunFolder, Usage, digest


class ConcordanceSuite:
    """An item is an asset under one delivery, the dual ones first. The baselines always stand, unjudged."""

    def __init__(
        self,
        plan: Plan,
        engine: Engine,
        assets: Mapping[str, Asset | str],
        *,
        callers: list[Caller],
        judges: list[str],
        limit: int | None,
        temperature: float | None,
    ) -> None:
        self._plan, self._engine, self._assets = plan, engine, assets
        self._temperature = TEMPERATURE if temperature is None else temperature
        self._items = {
            symbol + "/two-stage" * (delivery == "two_stage"): (symbol, delivery)
            for delivery, symbol in islice(product(DELIVERIES, assets), limit)
        }
        self._callers: dict[str, Caller | None] = {caller.name: caller for caller in callers}
        self._callers |= dict.fromkeys(BASELINES)
        self._judges = {name: plan.caller(name, as_judge=True) for name in judges}
        for name in judges:
            warn_if_own_judge(list(self._callers), name)
        self._journal = Journal(None, ConcordanceResult, ConcordanceResult.key)
        self._prompts = {
            item: prompts(asset, delivery)
            for item, (symbol, delivery) in self._items.items()
            if isinstance(asset := assets[symbol], Asset)
        }
        self.inputs = {
            f"the asset {symbol} (its prompts, bars and window)": digest(
                [
                    [prompts(asset, each) for each in DELIVERIES],
                    asset.scored.bars.fingerprint,
                    asset.scored.start,
                ]
            )
            for symbol, _ in self._items.values()
            if isinstance(asset := assets[symbol], Asset)
        }

    def unfinished(self, folder: RunFolder, progress: Progress) -> list[inspect_ai.Task]:
        self._journal = folder.journal(ConcordanceResult, ConcordanceResult.key, suite="concordance")
        for each in self._journal.records():
            parts = {
                f"the model {each.model}": each.model not in self._callers,
                f"the item {each.item}": each.item not in self._items,
                f"epoch {each.epoch}": each.epoch > self._plan.epochs,
                **{f"the judge {name}": name not in self._judges for name in each.judgements},
            }
            if each.replies:
                refuse_if_left_out(folder.path, parts)
            self._plan.budget.spent += sum(each.judge_usage.values(), each.usage).tokens
        tasks = (
            journalled_task(
                "concordance",
                label=f"{name} on concordance",
                model=caller.model if caller else None,
                prompts={
                    item: self._prompts[item][0] for item in self._items_of(name) if item in self._prompts
                },
                epochs=self._plan.epochs if caller else 1,
                finished=partial(self._finished, name),
                play=partial(self._play, name),
                progress=progress,
            )
            for name, caller in self._callers.items()
        )
        return [task for task in tasks if task]

    def results(self) -> list[ConcordanceResult]:
        return [
            self._current(name, item, epoch).scored(list(self._judges) if caller else [])
            for name, caller in self._callers.items()
            for item in self._items_of(name)
            for epoch in range(1, (self._plan.epochs if caller else 1) + 1)
        ]

    def _items_of(self, name: str) -> list[str]:
        return [
            item for item, (_, delivery) in self._items.items() if self._callers[name] or delivery == "dual"
        ]

    def _current(self, name: str, item: str, epoch: int) -> ConcordanceResult:
        symbol, delivery = self._items[item]
        asset = self._assets[symbol]
        return self._journal.get((name, item, epoch)) or ConcordanceResult(
            model=name,
            item=item,
            epoch=epoch,
            symbol=symbol,
            delivery=delivery,
            seed=(SEED + epoch - 1 + 1000 * self._plan.seed) % 2**31,
            replies=[BASELINES[name]] if name in BASELINES else [],
            unscored=isinstance(asset, str),
            detail=f"Unscored: {asset}." if isinstance(asset, str) else "",
        )

    def _judges_due(self, result: ConcordanceResult) -> list[Caller]:
        has_text = (
            result.measured
            and result.measured.prose
            and result.measured.code
            and result.model not in BASELINES
        )
        return [judge for name, judge in self._judges.items() if has_text and name not in result.judgements]

    def _finished(self, name: str, item: str, epoch: int) -> Outcome | None:
        result = self._current(name, item, epoch)
        if result.measured is None or result.unscored or self._judges_due(result):
            return None
        return Outcome(result.scored(list(self._judges)).passed, result.measured.detail)

    async def _play(self, name: str, item: str, state: TaskState) -> Outcome:
        result = self._current(name, item, state.epoch).model_copy(update={"unscored": False, "detail": ""})
        asset, caller = self._assets[result.symbol], self._callers[name]
        assert isinstance(asset, Asset)

        def keep(**changes: object) -> None:
            nonlocal result
            self._journal.add(result := result.model_copy(update=changes))

        async def ask(judge: Caller, prompt: str) -> str:
            reply = await judge.ask([ChatMessageUser(content=prompt)])
            spent = result.judge_usage.get(judge.name, Usage()) + reply.usage
            keep(judge_usage=result.judge_usage | {judge.name: spent})
            return reply.text

        try:
            state.messages.clear()
            for number, prompt in enumerate(self._prompts[item]):
                state.messages.append(ChatMessageUser(content=prompt))
                if caller and number == len(result.replies):
                    reply = await caller.ask(state.messages, seed=result.seed, temperature=self._temperature)
                    keep(
                        replies=[*result.replies, reply.text],
                        usage=result.usage + reply.usage,
                        cut_off=result.cut_off or reply.cut_off,
                    )
                state.messages.append(
                    ChatMessageAssistant(content=result.replies[number].strip() or "(no reply)")
                )
            measured = result.measured or await anyio.to_thread.run_sync(
                measure, result.replies, asset, self._engine, abandon_on_cancel=True
            )
            keep(measured=measured)
            for judge in self._judges_due(result):
                if measured.claim.unread and not result.judgements:
                    prompt = claim_prompt(measured.claim.unread, asset.symbol)
                    claim = with_judges_reading(
                        measured.claim,
                        await ask(judge, prompt),
                        prompt,
                        measured.metrics,
                        measured.buy_and_hold,
                    )
                    keep(measured=(measured := measured.model_copy(update={"claim": claim})))
                prompt = fidelity_prompt(measured.prose, measured.code)
                verdict = read_fidelity(await ask(judge, prompt), prompt)
                keep(judgements=result.judgements | {judge.name: verdict})
        except (UnscoredError, SandboxError) as error:
            keep(unscored=True, detail=f"Unscored: {str(error).rstrip('.')}.")
        return self._finished(name, item, state.epoch) or Outcome(None, result.detail)
