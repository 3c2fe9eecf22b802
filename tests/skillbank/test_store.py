import asyncio
from contextlib import closing

import pytest
from play import bank, skill

from cosplay.llm.embedders import load_embedder
from cosplay.skillbank.skill import Evidence
from cosplay.skillbank.store import SkillStore

EMBED = load_embedder("lexical")


@pytest.fixture
def offer():
    with closing(SkillStore(EMBED)) as store:
        yield lambda skills, query="", facts=None, uses=None: [
            found.name
            for found in asyncio.run(
                store.retrieve(bank(*skills), query, facts or {}, uses or {}, 2)
            )
        ]


def named(*names, **fields):
    return [skill(name, "a is lowest", **fields) for name in names]


def test_preconditions_decide_what_is_offered_and_effects_do_not(offer):
    skills = [*named("wet", requires=["rain == true"]), *named("dry", ensures=["rain == false"])]
    assert offer(skills, facts={"rain": True}) == ["wet", "dry"]
    assert offer(skills, facts={"rain": False}) == ["dry"]
    assert offer(skills[:1], facts={"rain": False}) == []


def test_meaning_picks_who_joins_the_skill_of_highest_priority(offer):
    skills = named("first", "build-walls", "gather-food")
    assert offer(skills, "gather some food") == ["first", "gather-food"]
    assert offer(skills, "walls") == ["first", "build-walls"]


def test_a_higher_pass_rate_wins_until_a_rival_has_gone_untried(offer):
    shaky, solid = (Evidence(pass_rate=rate) for rate in (0.6, 0.9))
    skills = [*named("first"), *named("shaky", evidence=shaky), *named("solid", evidence=solid)]
    assert offer(skills, "first") == ["first", "solid"]
    assert offer(skills, "first", uses={"solid": 30}) == ["first", "shaky"]


def test_a_folder_holds_only_the_published_bank(tmp_path):
    from qdrant_client import QdrantClient

    with closing(SkillStore(EMBED, tmp_path)) as store:
        asyncio.run(store.publish(bank(*named("old"))))
        asyncio.run(store.publish(new := bank(*named("new", ensures=["a falls"]))))
    with closing(QdrantClient(path=str(tmp_path))) as client:
        [collection] = client.get_collections().collections
        [point], _ = client.scroll(collection.name)
    assert point.payload == new.skills[0].model_dump(mode="json")
