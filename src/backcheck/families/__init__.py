"""Each package here is one family: a kind of benchmark problem, with its own generator and grader.

No family imports another. The registry in `backcheck.benchmark` reads `BUILT_IN` and `DEFAULT`, and imports a
family when it is first used.
"""

# Maps each family's name to "module:attribute". Reports list the families in this order.
BUILT_IN = {
    "quiz": "backcheck.families.quiz:QUIZ",
    "codegen": "backcheck.families.codegen:CODEGEN",
    "portfolio": "backcheck.families.portfolio:PORTFOLIO",
    "research": "backcheck.families.research:RESEARCH",
    "concordance": "backcheck.families.concordance:CONCORDANCE",
    "judge": "backcheck.families.judge:JUDGE",
}
DEFAULT = "codegen"
"""The family that is assumed when a task has no `kind` field, or when a run does not name a family."""
