import json

import pytest

from backcheck.errors import InputError
from backcheck.storage import Journal, Record, RunFolder, atomic_write, map_lazily, read_records


class Note(Record):
    name: str
    size: int = 0


def journal(path):
    return Journal(path, Note, lambda note: note.name)


def test_a_line_torn_by_a_crash_is_dropped_and_the_rest_kept(tmp_path):
    path = tmp_path / "journal.jsonl"
    journal(path).add(Note(name="a"))
    path.write_text(path.read_text() + '{"name": "to')
    journal(path).add(Note(name="b"))
    journal(path).add(Note(name="a", size=2))
    assert journal(path).records() == [Note(name="a", size=2), Note(name="b")]


def test_a_folder_serves_one_command_at_a_time(tmp_path):
    with RunFolder(tmp_path, settings={}), pytest.raises(InputError, match="in use"):
        RunFolder(tmp_path, settings={}).__enter__()


def test_a_folder_with_work_keeps_its_settings_and_inputs(tmp_path):
    def start(seed, **inputs):
        with RunFolder(tmp_path, settings={"seed": seed}) as folder:
            folder.require(inputs)
            folder.journal(Note, lambda note: note.name).add(Note(name="work"))

    start(1, a="x")
    start(1, a="x", b="y")
    with pytest.raises(InputError, match="the seed is not the one in its run"):
        start(2, a="x", b="y")
    with pytest.raises(InputError, match='b was "y" and is now left out'):
        start(1, a="x")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(TypeError), atomic_write(path) as file:
        file.writelines(["new", None])
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "a"}\n{"name": "b"}',
        '\ufeff\r\n{"name": "a"}\r\n\r\n{"name": "b"}\r\n',
        '{\n  "name": "a"\n}\n{\n  "name": "b"\n}\n',
        json.dumps([{"name": "a"}, {"name": "b"}], indent=2),
    ],
)
def test_records_are_read_as_lines_or_as_an_array(tmp_path, text):
    (tmp_path / "notes").write_text(text)
    assert [note.name for _, note in read_records(tmp_path / "notes", Note)] == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"name": "a"}\n{"name": ', "line 2: the record is not valid JSON"),
        ('{"size": 1}', "'name' is missing"),
        ('[{"name": "a"}', "cut short"),
        ('[{"name": "a"},\n{"size": 1}]', "record 2: the field 'name' is missing"),
        ('[{"name": "a"},\n{"name" 1}]', "not valid JSON .*line 2"),
        ("[" * 100_000, "nested too deeply"),
        ("3", "expected an object"),
        ('{"name":' * 100_000, "nested too deeply"),
        ('{"name": "a", "format": 99}', "newer Backcheck"),
    ],
    ids=len,
)
def test_a_bad_record_names_its_cause(tmp_path, text, cause):
    (tmp_path / "notes").write_text(text)
    with pytest.raises(InputError, match=cause):
        list(read_records(tmp_path / "notes", Note))


def test_mapping_draws_no_more_items_than_it_is_working_on():
    items = iter(range(100))
    results = map_lazily(lambda item: item * 2, items, jobs=3)
    assert next(results) == 0
    assert next(items) == 3
