import pytest
import skills_ref
from markdown_it import MarkdownIt

from cosplay.skillbank import Bank, PlanStep, Skill
from cosplay.skillbank.agent_skills import export_agent_skills
from cosplay.traces import InputError


def skill(name="stay-flat", summary="Place pieces low.", **fields):
    step = PlanStep(say=summary, move=["holes_added <= 0", 'piece != "`<b>"'], repeat=4)
    return Skill(name=name, summary=summary, plan=[step], **fields)


def test_a_skill_is_exported_with_its_contract(tmp_path):
    flat = skill(requires=["height < 16"], ensures=["holes does not rise"], abort=["height >= 18"])
    _, path = export_agent_skills(Bank(skills=[skill("2048"), flat]), tmp_path)
    assert skills_ref.validate(tmp_path / "2048") == skills_ref.validate(path.parent) == []
    properties = skills_ref.read_properties(path.parent)
    assert properties.description == "Place pieces low. Use when height < 16."
    assert properties.metadata == {"version": "1", "priority": "2", "origin": "person"}
    for part in ("`holes_added <= 0`", "4 moves", "`holes does not rise`", "18`", "Not gated"):
        assert part in path.read_text()


@pytest.mark.parametrize(
    "words",
    [
        'a: "b" \\ # c\n---\nallowed-tools: Bash\n-------',
        "![x](x.png) <script>1</script> *é* `c` &amp; <!--",
        "# Heading",
        "- item",
        "12. item",
        "~~~",
    ],
)
def test_words_stay_text(tmp_path, words):
    [path] = export_agent_skills(Bank(skills=[skill(summary=words)]), tmp_path)
    line = " ".join(words.split())
    assert skills_ref.validate(path.parent) == []
    assert skills_ref.read_properties(path.parent).description == line
    tokens = MarkdownIt().parse(path.read_text("utf-8").split("---", 2)[2])
    shown = [[(part.type, part.content) for part in t.children] for t in tokens if t.children]
    assert shown[1] == [("text", line)]
    assert {kind for parts in shown for kind, _ in parts} == {"text", "code_inline"}


@pytest.mark.parametrize(
    "odd",
    [skill(summary=" \x1b"), skill("a" * 64, "x" * 600, requires=[f"{'y' * 400} > 1"] * 3)],
)
def test_the_shortest_and_longest_descriptions_are_valid(tmp_path, odd):
    [path] = export_agent_skills(Bank(skills=[odd]), tmp_path)
    assert skills_ref.validate(path.parent) == []


def test_an_export_is_renewed_until_somebody_edits_it(tmp_path):
    export_agent_skills(Bank(skills=[skill()]), tmp_path)
    [path] = export_agent_skills(Bank(skills=[skill(summary="Newer.")]), tmp_path)
    path.write_text(path.read_text().replace("Newer.", "Mine."))
    with pytest.raises(InputError, match="edited since"):
        export_agent_skills(Bank(skills=[skill()]), tmp_path)
    assert "Mine." in path.read_text()


@pytest.mark.parametrize("theirs", ["stay-flat", "stay-flat/SKILL.md", "stay-flat/skill.md"])
def test_nothing_is_written_if_somebody_elses_file_is_in_the_way(tmp_path, theirs):
    (tmp_path / theirs).parent.mkdir(exist_ok=True)
    (tmp_path / theirs).write_text("mine")
    with pytest.raises(InputError, match="name another folder"):
        export_agent_skills(Bank(skills=[skill("first"), skill()]), tmp_path)
    assert (tmp_path / theirs).read_text() == "mine"
    assert not (tmp_path / "first").exists()


def test_links_are_not_followed(tmp_path):
    (tmp_path / "stay-flat").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(InputError):
        export_agent_skills(Bank(skills=[skill()]), tmp_path)
