"""The figures of one or more runs."""

from backcheck.families.codegen import Judgement, Result
from backcheck.families.concordance import ConcordanceResult
from backcheck.families.quiz import QuizResult
from backcheck.report._codegen import STAGES, Comparison, ModelSummary, summarise_codegen
from backcheck.report._concordance import (
    ConcordanceSummary,
    Overall,
    summarise_concordance,
    summarise_overall,
)
from backcheck.report._entrants import entrants
from backcheck.report._judges import JudgeSummary, summarise_judge
from backcheck.report._quiz import QuizSummary, ToolGain, quiz_warnings, summarise_quiz, tool_gains
from backcheck.report._run import Run, RunInfo
from backcheck.runs import Record


class Summary(Record):
    runs: list[RunInfo]
    models: list[ModelSummary]
    """Best first."""
    comparisons: list[Comparison]
    judges: list[JudgeSummary]
    """Fewest errors first."""
    quiz: list[QuizSummary]
    """Best first."""
    tool_gains: list[ToolGain]
    concordance: list[ConcordanceSummary]
    concordance_overall: Overall | None
    warnings: list[str]

    def stage_titles(self) -> dict[str, str]:
        generated = sum(model.generated_items for model in self.models)
        last = "Faithful" if generated == sum(model.items for model in self.models) else "Passes"
        return dict(zip(STAGES, ("Compiles", "Runs", "Trades", last if generated else "Judge"), strict=True))


def summarise(runs: list[Run]) -> Summary:
    models, comparisons = summarise_codegen(entrants(runs, Result))
    judges = [summarise_judge(each.label, each.info, each.results) for each in entrants(runs, Judgement)]
    solvers = entrants(runs, QuizResult)
    quiz = [summarise_quiz(each) for each in solvers]
    concordance = [summarise_concordance(each) for each in entrants(runs, ConcordanceResult)]
    return Summary(
        runs=[run.info for run in runs],
        models=models,
        comparisons=comparisons,
        judges=sorted(judges, key=lambda judge: judge.errors),
        quiz=sorted(quiz, key=lambda each: -each.accuracy.value if each.accuracy else 1),
        tool_gains=tool_gains(solvers),
        concordance=concordance,
        concordance_overall=summarise_overall([line for run in runs for line in run.of(ConcordanceResult)]),
        warnings=[*_warnings(runs, models, [*judges, *quiz, *concordance]), *quiz_warnings(solvers, quiz)],
    )


def _warnings(
    runs: list[Run], models: list[ModelSummary], others: list[JudgeSummary | QuizSummary | ConcordanceSummary]
) -> list[str]:
    warnings = []
    if any(model.success_stage != "passed" for model in models):
        warnings.append(
            "Where no judge ran, nothing checked that a strategy matches its task: a stock template "
            "passes the first three stages."
        )
    for model in models:
        if model.paper_passed and model.stages["passed"] and model.paper_passed != model.stages["passed"]:
            warnings.append(
                f"{model.label}: answers that peek at the future fail here. QuantCode-Bench has no such "
                f"check, and by its definition {model.paper_passed.value:.0%} pass the judge."
            )
        if model.model == model.judge:
            warnings.append(f"{model.label} judged its own answers, which tends to flatter them.")
    everyone: list[ModelSummary | JudgeSummary | QuizSummary | ConcordanceSummary] = [*models, *others]
    for each in everyone:
        if each.unscored:
            warnings.append(
                f"{each.label}: {each.unscored} of {each.items} items are unscored, and left out of the "
                f"figures that they did not reach. Most often, {next(iter(each.unscored_reasons))}"
            )
    warnings += dict.fromkeys(remark for run in runs for sent in run.info.sent for remark in sent.remarks())
    if any(run.info.settings.get("confined") is False for run in runs):
        warnings.append("Strategies ran unconfined, so they could reach files and the network.")
    if (
        len({frozenset(result.fingerprint for result in run.of(Result)) for run in runs if run.of(Result)})
        > 1
    ):
        warnings.append(
            "The runs differ in tasks or bars. Only the paired differences compare like with like."
        )
    for setting in ("judge", "turns"):
        if len({getattr(run.info, setting) for run in runs if run.of(Result)}) > 1:
            warnings.append(f"The runs differ in their {setting}.")
    return warnings
