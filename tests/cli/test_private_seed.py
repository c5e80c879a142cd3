"""The default seed is private to each user, and nothing that may be published reveals it."""

import json

import pytest

import backcheck
from backcheck.options import AuditOptions, EvalOptions, TaskOptions


@pytest.fixture
def switch_user(tmp_path, monkeypatch):
    def switch(name):
        monkeypatch.setenv("BACKCHECK_CONFIG", str(tmp_path / name))
        return tmp_path / name / "seed"

    return switch


def test_each_user_draws_one_seed_that_only_they_can_read(switch_user):
    file = switch_user("first")
    seed = TaskOptions(count=1).seed
    assert seed == EvalOptions(output="run").seed == int(file.read_text()) > 2**32
    assert file.stat().st_mode & 0o077 == 0
    switch_user("second")
    assert TaskOptions(count=1).seed != seed


def test_an_explicit_seed_and_an_audit_need_no_private_one(switch_user):
    file = switch_user("user")
    assert (TaskOptions(count=1, seed=7).seed, AuditOptions().seed) == (7, 0)
    assert not file.exists()


@pytest.mark.parametrize("content", [b"", b"seven", b"\xff\xfe"])
def test_a_damaged_seed_is_refused_and_kept(switch_user, command, content):
    file = switch_user("user")
    file.parent.mkdir()
    file.write_bytes(content)
    status, _, errors = command("tasks", "build", "--count", 1)
    assert (status, "private seed" in errors, file.read_bytes()) == (2, True, content)


@pytest.mark.slow
def test_another_users_default_build_gives_other_tasks_and_prints_no_seed(switch_user, command):
    descriptions = set()
    for user in ("first", "first", "second"):
        file = switch_user(user)
        _, output, errors = command("tasks", "build", "--count", 1, "--level", 1, "--json")
        assert file.read_text().strip() not in output + errors
        descriptions.add(json.loads(output)["tasks"][0]["description"])
    assert len(descriptions) == 2


@pytest.mark.slow
def test_a_corpus_hides_the_users_seed_and_resumes_under_another_user(switch_user, tmp_path):
    file, folder = switch_user("first"), tmp_path / "corpus"
    manifest = backcheck.build_corpus("codegen", level=1, count=1, output=folder, jobs=1)
    assert not any(file.read_bytes().strip() in path.read_bytes() for path in folder.iterdir())
    switch_user("second")
    assert backcheck.build_corpus("codegen", level=1, count=1, output=folder, jobs=1) == manifest
