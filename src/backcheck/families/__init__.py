"""Each package here is one family of benchmark items. No family imports another.

The registry in `backcheck.benchmark` reads the two names below, and imports a family on its first use.
"""

# Reports list the families in this order.
BUILT_IN = {
    "quiz": "backcheck.families.quiz:QUIZ",
    "codegen": "backcheck.families.codegen:CODEGEN",
    "portfolio": "backcheck.families.portfolio:PORTFOLIO",
    "research": "backcheck.families.research:RESEARCH",
    "concordance": "backcheck.families.concordance:CONCORDANCE",
    "judge": "backcheck.families.judge:JUDGE",
}
DEFAULT = "codegen"
"""The family of a task that names no `kind`, and of a run that names no family."""
