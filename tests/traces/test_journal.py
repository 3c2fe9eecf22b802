import pytest

from cosplay.traces import InputError
from cosplay.traces.journal import Journal
from cosplay.traces.storage import RUN_FORMAT


def test_a_result_serves_once_and_only_in_a_later_sitting(tmp_path):
    first = Journal(path := tmp_path / "round" / "journal.jsonl")
    for answer in ("two\nlines", "another"):
        first.entry("question", 1).write(answer, str)
    assert first.recall(first.entry("question", 1), str) is None
    later = Journal(path)
    assert later.recall(later.entry("question", 2), str) is None
    recalled = [later.recall(later.entry("question", 1), str) for _ in range(3)]
    assert recalled == ["two\nlines", "another", None]


def test_a_line_torn_anywhere_costs_only_itself(tmp_path):
    journal = Journal(path := tmp_path / "journal.jsonl")
    journal.entry("a").write(1, int)
    journal.entry("b").write(2, int)
    whole = path.read_bytes()
    for length in range(len(whole) // 2, len(whole)):
        path.write_bytes(whole[:length])
        Journal(path).entry("c").write(3, int)
        later = Journal(path)
        assert [later.recall(later.entry(key), int) for key in "abc"] == [1, None, 3]


def test_a_newer_format_is_refused(tmp_path):
    Journal(path := tmp_path / "journal.jsonl").entry("a").write(1, int)
    now, newer = (b'"format": %d' % number for number in (RUN_FORMAT, RUN_FORMAT + 1))
    path.write_bytes(path.read_bytes().replace(now, newer))
    later = Journal(path)
    with pytest.raises(InputError, match="Upgrade cosplay"):
        later.recall(later.entry("a"), int)
