"""Exports the public names that you need to write a family of tasks in your own package."""

from backcheck.benchmark import Grading, Task, TaskFamily, Verdict, register
from backcheck.grammars.single import Split

__all__ = ["Grading", "Split", "Task", "TaskFamily", "Verdict", "register"]
