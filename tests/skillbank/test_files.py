import enum
import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cosplay.envs.info import read_facts
from cosplay.skillbank import Bank, PlanStep, Skill, edits, read_bank, write_bank
from cosplay.skillbank.conditions import Comparison
from cosplay.skillbank.evidence.vocabulary import state_conditions
from cosplay.skillbank.files import MAX_BYTES
from cosplay.skillbank.skill import Citation, Evidence
from cosplay.traces import Estimate, InputError
from cosplay.traces.storage import save

RELEASED = Path(__file__).parents[1] / "formats/1-2048.yaml"
FLAT = """\
format: 2
skills:
  - name: stay-flat
    summary: Place pieces low, café style.
    requires: [height < 16]
    plan:
      - say: Leave no new hole.
        move: [holes_added <= 0, landing_height is lowest]
    ensures: [holes does not rise]
"""


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "bank.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_bank(path)

    return read


def test_a_bank_is_written_as_a_person_would_write_it(read, tmp_path):
    write_bank(read(FLAT), tmp_path / "new" / "copy.yaml")
    assert (tmp_path / "new" / "copy.yaml").read_text("utf-8").split("\n", 2)[2] == FLAT


@pytest.mark.parametrize("gain", [Estimate(1e-9, -0.1, 3e22, 9), Estimate(2, None, None, 1)])
def test_evidence_and_lineage_survive(read, tmp_path, gain):
    cited = Citation(batch="001", seed=7, start=0, stop=4)
    evidence = Evidence(gain=gain, pass_rate=0.0, verified_on=12, segments=[cited])
    changes = {"origin": "vae", "version": 3, "parents": ("a@2", "b@1"), "evidence": evidence}
    bank = Bank(version=5, skills=[read(FLAT).skills[0].model_copy(update=changes)])
    write_bank(bank, tmp_path / "export.yaml")
    save(tmp_path / "005.json", bank)
    assert read_bank(tmp_path / "export.yaml") == read_bank(tmp_path / "005.json") == bank


@settings(deadline=None, max_examples=60)
@given(text=st.text(max_size=60))
@example(text="null")
@example(text="a\xa0\x85b\u2028 \n--- # x: &y *z")
@example(text="word  " * 50)
def test_any_text_survives(tmp_path_factory, text):
    step = PlanStep(say=text, move=[Comparison("piece", "==", text)])
    bank = Bank(skills=[Skill(name="no", summary=text, plan=[step, step])])
    path = tmp_path_factory.mktemp("text") / "bank.yaml"
    write_bank(bank, path)
    assert read_bank(path) == bank


@pytest.mark.parametrize(
    "content",
    [
        FLAT.encode("utf-8-sig"),
        FLAT.encode("utf-16"),
        ("\ufeff" + FLAT).encode("utf-16-be"),
        FLAT.replace("\n", "\r\n"),
        FLAT.replace("[height < 16]", "height < 16"),
        FLAT.replace("- say", "  say"),
        FLAT.replace(" ", "\xa0"),
        FLAT.replace("\n", "\n\n"),
        FLAT.replace("name: stay-flat", "Name: Stày Flat").replace("plan", "PLAN"),
        FLAT.replace("is lowest", "IS Lowest"),
        "---\n" + FLAT + "    abort:\n",
    ],
)
def test_other_spellings_read_the_same(read, content):
    assert read(content) == read(FLAT)


def test_text_is_never_guessed_to_be_something_else(read):
    bank = read("format: 1\nskills: [{name: 2048, summary: no, plan: [{say: 2024-13-01}]}]")
    assert (bank["2048"].summary, bank["2048"].plan[0].say) == ("no", "2024-13-01")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("summary", "sumary", "line 4, skill 'stay-flat', sumary: .* Did you mean 'summary'"),
        ("move:", "moves:", "line 8, .* Did you mean 'move'"),
        ("skills:", "skill:", "Did you mean 'skills'"),
        ("<= 0", "=< 0", "line 8, skill 'stay-flat', plan #1 move #1: Cannot read"),
        ("height < 16", "height falls", "requires #1: .* does not fit here"),
        ("stay-flat", "Stay Flat!", "name: .* Use lowercase"),
        ("name: stay-flat\n    ", "", "skill 1, name: It is missing"),
        ("Leave no new hole.", "", "say: It is empty"),
        ("Leave no new hole.", "x" * 601, "from 601 to at most 600"),
        ("Leave no new hole.", "[a]", "Put it in quotes"),
        ("Leave no new hole.", "Note: no holes", "Line 7 is not valid YAML"),
        ("say: Leave no new hole.", "repeat: 0", "repeat: '0' does not fit. Make it greater"),
        ("- say", "- just play\n      - say", "plan #1: .* Use some of: say, move, prefer, repeat"),
        ("ensures", "requires", "Line 9 repeats the key 'requires' of line 5"),
        ("ensures:", "evidence: {gain: {men: 1}}\n    ensures:", "Did you mean 'mean'"),
        ("format: 2", "format: 3", "upgrade cosplay"),
        ("format: 2", "", "Start it with `format: 2`"),
        ("    summary", "\tsummary", "Indent with spaces"),
    ],
)
def test_mistakes_are_placed_and_explained(read, old, new, message):
    with pytest.raises(InputError, match=f"bank.yaml.*{message}"):
        read(FLAT.replace(old, new))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not a bank"),
        ("format: 1", "no `skills:`"),
        (FLAT + FLAT.split("skills:\n")[1], "Two skills are named"),
        (FLAT.encode("cp1252"), "Save it as UTF-8"),
        ("format: \0", "not text that YAML allows"),
        ("a: &a [x, x]\nb: &b [*a, *a]", "anchor, alias or tag"),
        ("format: !!python/object/apply:os.getcwd []", "anchor, alias or tag"),
        ("{[a]: b}", "brackets for a key"),
        pytest.param("- " * 5000, "nested too deeply", id="deep"),
        pytest.param("#" * (MAX_BYTES + 1), "over 20,000,000 bytes", id="large"),
    ],
)
def test_other_files_are_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_an_untouched_export_is_replaced_even_with_windows_line_ends(tmp_path):
    write_bank(read_bank(RELEASED), file := tmp_path / "export.yaml")
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    write_bank(Bank(), file)
    assert read_bank(file) == Bank()


@pytest.mark.parametrize(
    "by_hand",
    [
        lambda export: FLAT,
        lambda export: "mine: true",
        lambda export: export + "# Try 14 next.\n",
        lambda export: "# My notes\n" + export,
        lambda export: export.replace("16", "14"),
    ],
)
def test_nothing_that_a_person_wrote_is_replaced(read, tmp_path, by_hand):
    write_bank(read(FLAT), file := tmp_path / "export.yaml")
    file.write_text(work := by_hand(file.read_text("utf-8")), "utf-8")
    with pytest.raises(InputError, match="Name another file, or delete that one"):
        write_bank(Bank(), file)
    assert file.read_text("utf-8") == work


def test_a_program_may_write_its_own_skills_again_but_not_over_an_edit(read, tmp_path):
    write_bank(read(FLAT), file := tmp_path / "export.yaml")
    write_bank(changed := read(FLAT.replace("16", "14")), file)
    assert read_bank(file) == changed
    file.write_bytes(file.read_bytes() + b"# Try 12 next.")
    with pytest.raises(InputError, match="not an untouched export"):
        write_bank(changed, file)


class Words(str):
    pass


@pytest.mark.parametrize(
    ("value", "meant"),
    [
        (Words("late"), "late"),
        (enum.StrEnum("Kind", {"A": "late"}).A, "late"),
        (enum.Enum("Kind", {"A": "late"}, type=str).A, "late"),
        (enum.IntEnum("Size", {"A": 3}).A, 3),
        (enum.Enum("Size", {"A": 0.5}, type=float).A, 0.5),
        (np.str_("late"), "late"),
        (np.bool_(True), True),
        (np.uint8(3), 3),
        (np.float64(0.5), 0.5),
        (np.longdouble(0.5), 0.5),
    ],
)
def test_a_fact_of_any_subclass_plays_the_same_from_a_file(tmp_path, value, meant):
    facts = read_facts({enum.Enum("Name", {"A": "kind"}, type=str).A: value})
    assert [(type(name), type(fact), fact) for name, fact in facts.items()] == [
        (str, type(meant), meant)
    ]
    bank = edits.cover(Bank(), state_conditions([facts, {}]), [], 0).bank
    write_bank(bank, tmp_path / "bank.yaml")
    assert read_bank(tmp_path / "bank.yaml") == bank
    assert bank.skills[0].requires and bank.skills[0].applies(facts)


def test_no_condition_is_mined_that_a_file_could_not_hold():
    states = [{"x" * 600: n, "text": "\ud800" * n, "long": "y" * 600 * n} for n in range(1, 4)]
    assert state_conditions(states) == []


def exported(tmp_path, sealed):
    """A gated skill's file. Earlier releases wrote no seal."""
    write_bank(read_bank(RELEASED), file := tmp_path / "export.yaml")
    text = file.read_text("utf-8")
    return text if sealed else re.sub(r".*(seal:|# Export).*\n", "", text)


@pytest.mark.parametrize("sealed", [True, False])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("pairs_after is highest", "pairs_after is lowest"),
        ("    plan:", "    requires: empty > 2\n    plan:"),
        ("say: Prefer", "say: Never take"),
        ("summary: Prefer", "summary: Try"),
    ],
)
def test_an_edited_skill_is_a_persons_and_has_no_evidence(read, tmp_path, sealed, old, new):
    [skill] = read(exported(tmp_path, sealed).replace(old, new)).skills
    assert (skill.origin, skill.evidence) == ("person", Evidence())
    assert new.split(": ")[-1].split("\n")[0] in skill.model_dump_json()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("repeat: 4", "repeat: 2"),
        ("does not fall", "rises"),
        ("    plan:", "    abort: a > 1\n    plan:"),
    ],
)
def test_a_seal_covers_the_contract_too(read, tmp_path, old, new):
    assert read(exported(tmp_path, True).replace(old, new)).skills[0].evidence == Evidence()


@pytest.mark.parametrize("sealed", [True, False])
def test_mined_prose_follows_edited_conditions(read, tmp_path, sealed):
    [skill] = read(exported(tmp_path, sealed).replace(", pairs_after is highest", "")).skills
    assert skill.summary == skill.plan[0].say == "Prefer moves with the highest empty after."


@pytest.mark.parametrize("sealed", [True, False])
def test_evidence_outlasts_a_new_name_a_comment_and_other_spacing(read, tmp_path, sealed):
    text = exported(tmp_path, sealed).replace("name: highest", "name: my").replace(" is ", "  IS ")
    assert read(text + "# Good.").skills[0].evidence == read_bank(RELEASED).skills[0].evidence


def test_every_published_bank_keeps_its_evidence_without_seals(read, tmp_path):
    records = (Path(__file__).parents[2] / "benchmarks/results/data").glob("*follower*.json")
    for bank in (Bank.model_validate(json.loads(r.read_text())["bank"]) for r in records):
        write_bank(bank, file := tmp_path / "export.yaml")
        assert read(re.sub(r".*seal:.*\n", "", file.read_text("utf-8"))) == bank


def test_a_runs_own_record_of_a_bank_is_never_written_over(tmp_path, read):
    save(record := tmp_path / "001.json", bank := read(FLAT))
    before = record.read_bytes()
    with pytest.raises(InputError, match=r"Name a \.yaml file"):
        write_bank(bank, record)
    assert record.read_bytes() == before
