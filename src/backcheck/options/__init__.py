"""Defines each command's options as one dataclass, which gives both its Python signature and its flags."""

from backcheck.options._audit import AuditOptions, ServerOptions
from backcheck.options._building import (
    CorpusOptions,
    ExportOptions,
    MiningOptions,
    QuestionOptions,
    TaskOptions,
    VerifyOptions,
)
from backcheck.options._evaluating import EvalOptions, GradeOptions
from backcheck.options._option import Flag, Options, PathLike, as_names, check_range, plain_type
from backcheck.options._private_seed import derived_seed
from backcheck.options._settings import parse_labels, split_entrant
from backcheck.options._shared import CallOptions, FileOptions, JobOptions, SandboxOptions, SeedOptions

__all__ = [
    "AuditOptions",
    "CallOptions",
    "CorpusOptions",
    "EvalOptions",
    "ExportOptions",
    "FileOptions",
    "Flag",
    "GradeOptions",
    "JobOptions",
    "MiningOptions",
    "Options",
    "PathLike",
    "QuestionOptions",
    "SandboxOptions",
    "SeedOptions",
    "ServerOptions",
    "TaskOptions",
    "VerifyOptions",
    "as_names",
    "check_range",
    "derived_seed",
    "parse_labels",
    "plain_type",
    "split_entrant",
]
