from importlib.resources import files

import pytest
import skills_ref
import yaml
from markdown_it import MarkdownIt

from cosplay.skillbank import Bank, PlanStep, Sensor, Skill, export_agent_skills, read_bank
from cosplay.traces import InputError


def skill(name="stay-flat", summary="Place pieces low.", **fields):
    step = PlanStep(say=summary, move=["holes_added <= 0", 'piece != "`<b>"'], repeat=4)
    return Skill(name=name, summary=summary, plan=[step], **fields)


def description(path):
    """From a page that meets the rules of skills-ref, and those that Anthropic adds."""
    assert skills_ref.validate(path.parent) == []
    front = yaml.safe_load(path.read_text("utf-8").split("\n---\n")[0])
    assert front["name"] == path.parent.name
    assert not any(word in front["name"] for word in ("anthropic", "claude"))
    assert 0 < len(front["description"]) <= 1024
    assert not {"<", ">"} & {*front["description"]}
    return front["description"]


def test_a_skill_is_exported_with_its_contract(tmp_path):
    flat = skill(requires=["height < 16"], ensures=["holes does not rise"], abort=["height >= 18"])
    _, path = export_agent_skills(Bank(skills=[skill("2048"), flat]), tmp_path)
    assert skills_ref.validate(tmp_path / "2048") == skills_ref.validate(path.parent) == []
    properties = skills_ref.read_properties(path.parent)
    assert properties.description == "Place pieces low. Use when height is less than 16."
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
    assert description(path) == line or "<" in line
    tokens = MarkdownIt().parse(path.read_text("utf-8").split("---", 2)[2])
    shown = [[(part.type, part.content) for part in t.children] for t in tokens if t.children]
    assert shown[1] == [("text", line)]
    assert {kind for parts in shown for kind, _ in parts} == {"text", "code_inline"}


@pytest.mark.parametrize("file", [*files("cosplay.skillbank").joinpath("learned").iterdir()])
def test_every_shipped_skill_is_valid(tmp_path, file):
    assert all(map(description, export_agent_skills(read_bank(str(file)), tmp_path)))


@pytest.mark.parametrize(
    ("summary", "requires", "expected"),
    [
        ("Keep holes<=2, gap >1.", [], "Keep holes at most 2, gap more than 1."),
        ("If a < b and c >= d -> go.", [], "If a less than b and c at least d → go."),
        ("Stay at x<-1.", [], "Stay at x less than -1."),
        ("Press <Enter>.", [], "Press \u2039Enter\u203a."),
        ("Go.", ["a >= -1", "b > 2"], "Go. Use when a is at least -1 and b is more than 2."),
        ("Go.", ['sign == " <"'], r'Go. Use when sign == " \u003c".'),
        ("Go.", [f"{'y' * 400} > 1"] * 3, "Go. Use when the conditions in this skill's body hold."),
        (" \x1b", [], "stay flat"),
    ],
)
def test_a_description_keeps_its_meaning(tmp_path, summary, requires, expected):
    bank = Bank(skills=[skill(summary=summary, requires=requires)])
    [path] = export_agent_skills(bank, tmp_path)
    assert description(path) == expected


def test_the_longest_name_and_description_are_valid(tmp_path):
    longest = skill("a" * 64, "<" * 600, requires=["a > 1"])
    [path] = export_agent_skills(Bank(skills=[longest]), tmp_path)
    assert description(path).endswith("body hold.")


def test_a_name_with_a_reserved_word_changes_only_in_the_front_matter(tmp_path):
    [path] = export_agent_skills(Bank(skills=[skill("ask-claude")]), tmp_path)
    assert description(path)
    assert (path.parent.name, "# ask-claude\n" in path.read_text()) == ("ask-claud", True)
    with pytest.raises(InputError, match="Rename one"):
        export_agent_skills(Bank(skills=[skill("claude"), skill("claud")]), tmp_path)


@pytest.mark.parametrize(
    "edit",
    [
        lambda page: page.replace("Newer.", "Mine."),
        lambda page: page.replace("origin:", "mine:"),
        lambda page: page + "Mine.\n",
        lambda page: page + "<!-- Mine. -->\n",
        lambda page: page.rpartition("<!--")[0],
        lambda page: "",
    ],
)
def test_an_export_is_renewed_until_somebody_edits_it(tmp_path, edit):
    export_agent_skills(Bank(skills=[skill()]), tmp_path)
    [path] = export_agent_skills(Bank(skills=[skill(summary="Newer.")]), tmp_path)
    path.write_text(edited := edit(path.read_text()))
    with pytest.raises(InputError, match="edited since"):
        export_agent_skills(Bank(skills=[skill()]), tmp_path)
    assert path.read_text() == edited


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


def test_weights_or_and_sensors_are_exported_as_text(tmp_path):
    code = 'def sense(view, memory):\r\n    """\n````\n<b>x</b> \x1b\n"""\n    return {"tall": 1}\n'
    plan = [PlanStep(prefer={"lines": 1, "bump when tall == true": -0.5})]
    weighs = Skill(name="weighs", summary="Weigh.", requires=["a < 1 or b > 2", "c > 3"], plan=plan)
    bank = Bank(
        about="# <i>Ours", sensors=[Sensor(name="top", code=code)], skills=[weighs, skill()]
    )
    export_agent_skills(bank, tmp_path)
    path, plain = export_agent_skills(bank, tmp_path)
    assert "(a is less than 1 or b is more than 2) and c" in description(path)
    page = path.read_text("utf-8").split("\n---\n", 1)[1].rpartition("<!--")[0]
    assert "`+1 lines`, `-0.5 bump when tall == true`" in page
    [block] = [token for token in MarkdownIt().parse(page) if token.type == "fence"]
    assert block.content == code.replace("\r", "").replace("\x1b", r"\x1b")
    html = MarkdownIt().render(page)
    assert "# &lt;i&gt;Ours" in html
    assert "<b>" not in html
    assert "Sensors" not in plain.read_text("utf-8")


def test_a_sensor_that_computes_the_names_of_its_facts_is_exported_too(tmp_path):
    sensor = Sensor(name="columns", code="def sense(v, m):\n    return {'facts': {f'c{0}': 1}}")
    bank = Bank(sensors=[sensor], skills=[skill(requires=["c0 > 0"])])
    assert sensor.code in export_agent_skills(bank, tmp_path)[0].read_text("utf-8")
