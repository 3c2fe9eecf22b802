import asyncio
from contextlib import closing

import pytest
from doors import quick
from mock_qdrant import MockQdrant
from play import bank, skill

from cosplay.evals import EvolveConfig, evolve
from cosplay.llm.embedders import load_embedder
from cosplay.skillbank.skill import Evidence
from cosplay.skillbank.store import SkillStore
from cosplay.traces import CosplayError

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


def test_a_server_holds_the_published_bank_beside_other_peoples_collections():
    with MockQdrant() as server, closing(SkillStore(EMBED, server.url)) as store:
        server.qdrant.create_collection("theirs", {})
        asyncio.run(store.publish(bank(*named("old"))))
        asyncio.run(store.publish(new := bank(*named("new"))))
    [ours] = server.collections.keys() - {"theirs"}
    assert server.collections == {"theirs": [], ours: [new.skills[0].model_dump(mode="json")]}
    assert any(server.qdrant.scroll(ours, with_vectors=True)[0][0].vector)


@pytest.mark.parametrize("trouble", ["hang", 503, 429])
def test_a_slow_server_changes_no_retrieval_and_catches_up(trouble, monkeypatch, caplog, offer):
    monkeypatch.setattr("cosplay.skillbank.server_copy.TIMEOUT", 1)
    skills = named("first", "build-walls", "gather-food")
    with MockQdrant(trouble) as server, closing(SkillStore(EMBED, server.url)) as store:
        asyncio.run(store.publish(bank(*skills)))
        found = asyncio.run(store.retrieve(bank(*skills), "walls", {}, {}, 2))
        assert [each.name for each in found] == offer(skills, "walls") == ["first", "build-walls"]
        assert "is out of date" in caplog.text
        server.trouble = None
        asyncio.run(store.publish(bank(*skills)))
    assert [len(points) for points in server.collections.values()] == [3]


def test_a_run_learns_the_same_bank_whatever_its_server_does(tmp_path, monkeypatch):
    monkeypatch.setattr("cosplay.skillbank.server_copy.TIMEOUT", 1)
    with MockQdrant("hang") as server:
        served = evolve(EvolveConfig.read(quick(qdrant_url=server.url)), tmp_path / "served")
    embedded = evolve(EvolveConfig.read(quick()), tmp_path / "embedded")
    assert served.bank.skills
    assert served.bank == embedded.bank


def test_a_wrong_key_or_address_is_refused_only_at_the_start():
    def refused():
        with closing(SkillStore(EMBED, server.url)) as store, pytest.raises(CosplayError) as error:
            asyncio.run(store.publish(bank()))
        return "QDRANT_API_KEY" in str(error.value)

    with MockQdrant() as server:
        asyncio.run((begun := SkillStore(EMBED, server.url)).publish(bank()))
        server.trouble = 401
        assert refused()
    assert refused()
    with closing(begun):
        asyncio.run(begun.publish(bank(*named("new"))))
