import pytest

import backcheck


def test_levels_take_turns(coding_rows, quiz_rows):
    assert [row["extra_info"]["level"] for row in coding_rows] == [1, 1, 2]
    tiers = [(row["extra_info"]["level"], row["extra_info"]["difficulty"]) for row in quiz_rows]
    assert tiers == [(1, "easy"), (1, "easy"), (2, "medium")] * 2


def test_the_lowest_level_is_short_and_references_are_fenced(coding_rows):
    asked = [len(row["prompt"][-1]["content"]) for row in coding_rows]
    assert max(asked[:2]) < 0.6 * asked[2]
    for row in coding_rows:
        lines = row["extra_info"]["reference"].splitlines()
        assert (lines[0], lines[-1]) == ("```python", "```")


@pytest.mark.parametrize(
    ("kind", "level", "said"),
    [("codegen", "0", "from 1 to 5"), ("codegen", "1,x", "takes numbers"), ("quiz", "1,4", "1 to 3")],
)
def test_a_bad_level_is_refused(kind, level, said, command, tmp_path):
    status, _, errors = command("corpus", "--kind", kind, "--level", level, "--count", 1, "-o", tmp_path)
    assert (status, said in errors, list(tmp_path.iterdir())) == (2, True, [])


@pytest.mark.slow
def test_a_corpus_resumes_only_at_its_own_level(tmp_path):
    options = {"count": 1, "output": tmp_path, "jobs": 1}
    manifest = backcheck.build_corpus("quiz", level=1, **options)
    assert backcheck.build_corpus("quiz", level=[1], **options) == manifest
    with pytest.raises(backcheck.InputError, match=r"level was \[1\]"):
        backcheck.build_corpus("quiz", **options)
