"""A bank's digests, by which stored trials and batches are found, outlast new fields."""

from pathlib import Path

from cosplay.skillbank import Bank, PlanStep, Skill, read_bank

RELEASED = Path(__file__).parents[1] / "formats/1-avalon.yaml"


class WeightedStep(PlanStep):
    prefer: dict[str, float] = {}


class LaterSkill(Skill):
    plan: tuple[WeightedStep, ...]
    trigger: str = ""


class LaterBank(Bank):
    skills: tuple[LaterSkill, ...] = ()
    tags: tuple[str, ...] = ()


def digests(bank):
    return bank.policy_id(), bank.digest()


def test_the_digests_are_those_of_the_first_release():
    assert digests(Bank()) == ("0b51396195500388", "775ff117e99c6137")
    assert digests(read_bank(RELEASED)) == ("2e1bc2f262fc3bb3", "e1f1c753a1b2a5dd")


def test_a_new_field_counts_only_once_it_is_set():
    stored = (bank := read_bank(RELEASED)).model_dump()
    assert digests(LaterBank.model_validate(stored)) == digests(bank)

    tagged = LaterBank.model_validate(stored | {"tags": ["flat"]})
    stored["skills"][0]["plan"][0]["prefer"] = {"bump": -1}
    weighted = LaterBank.model_validate(stored)
    assert len({digest for each in (bank, tagged, weighted) for digest in digests(each)}) == 6
