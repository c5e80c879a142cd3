"""A whole family, outside the package."""

from random import Random

from backcheck.extending import Task, TaskFamily, Verdict, register


class Sum(Task):
    terms: list[int]


class Sums(TaskFamily):
    name, task = "sums", Sum
    baselines = {"baseline/zero": "0"}  # noqa: RUF012

    def generate(self, seed, index, level, split):
        draw = Random(f"{seed}/{index}/{split}")
        terms = [draw.randrange(1, 10**6) for _ in range(level + 1)]
        return Sum(id=index, description=f"Add {terms}.", terms=terms)

    def grade(self, task, reply, grading):
        passed = reply.strip() == self.reference(task)
        return Verdict(
            task_id=task.id, passed=passed, reward=float(passed), failure=None if passed else "wrong"
        )

    def reference(self, task):
        return str(sum(task.terms))


register(Sums())
