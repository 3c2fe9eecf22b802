"""Every family gives transformers' own results, on sequences that outgrow its attention's reach."""

from random import Random

import pytest

pytest.importorskip("trl")

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from cosplay.llm.local.decoding import score
from cosplay.llm.local.engine import Engine
from cosplay.llm.local.weights import FAMILIES
from cosplay.traces.records import Tokens
from cosplay.training.scoring import token_log_probs

WINDOW = {"sliding_window": 6}
ONE_LAYER_SLIDES = WINDOW | {"use_sliding_window": True, "max_window_layers": 1}
LONG_ROPE = {
    "original_max_position_embeddings": 12,
    "rope_parameters": {
        "rope_type": "longrope",
        "short_factor": [1.0] * 4,
        "long_factor": [4.0] * 4,
    },
}
CASES = [
    *((family, {}) for family in FAMILIES),
    *((family, WINDOW) for family in FAMILIES),  # Most ignore this setting alone.
    ("qwen2", ONE_LAYER_SLIDES),
    ("qwen3", ONE_LAYER_SLIDES),
    ("smollm3", WINDOW | {"use_sliding_window": True, "no_rope_layer_interval": 2}),
    ("phi3", LONG_ROPE),
    ("phi3", LONG_ROPE | WINDOW),
]


@pytest.fixture(params=CASES, ids=lambda case: "-".join([case[0], *case[1]]))
def network(request):
    family, settings = request.param
    sizes = {"vocab_size": 50, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 64}
    tokens = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"))
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, initializer_range=0.2, **sizes, **tokens, **settings)
    return AutoModelForCausalLM.from_config(config).eval()


def replies():
    """Prompts that share their start, with replies that end short of each limit and beyond it."""
    rng = Random(0)
    text = tuple(rng.choices(range(50), k=20))
    return [
        Tokens(text[:prompt], tuple(rng.choices(range(50), k=reply)))
        for prompt in (3, 20, 10)
        for reply in (2, 3, 4, 9)
    ]


def stock(network, tokens):
    """The log-probability of each token of the reply, from one plain pass."""
    logits = network(input_ids=torch.tensor([tokens.prompt + tokens.reply[:-1]])).logits[0]
    return logits[-len(tokens.reply) :].log_softmax(-1)[range(len(tokens.reply)), tokens.reply]


def one_by_one(tokens):
    for length, token in enumerate(tokens.reply):
        yield Tokens(tokens.prompt + tokens.reply[:length], (token,))


def reading(tokens, into):
    """A decoder that goes a token at a time, as one that writes does."""
    for step in one_by_one(tokens):
        yield from score(step, into)


@torch.no_grad()
def test_play_gives_the_stock_models_results(network):
    engine = Engine(network)
    for batch in (replies(), replies()[4:], replies()[:4]):  # Later ones find prompts cached.
        found = [[] for _ in batch]
        engine.run(None, [tokens.prompt for tokens in batch], list(map(reading, batch, found)))
        for tokens, ours in zip(batch, found, strict=True):
            expected = [float(stock(network, step)) for step in one_by_one(tokens)]
            assert ours == pytest.approx(expected, abs=1e-4)


def test_training_gives_the_stock_models_results_and_gradients(network):
    ours = token_log_probs(network, replies())[0]
    theirs = [stock(network, tokens) for tokens in replies()]
    for row, expected in zip(ours, theirs, strict=True):
        assert torch.allclose(row[: len(expected)], expected, atol=1e-4)
    weight = network.get_input_embeddings().weight
    [gradient], [expected] = (
        torch.autograd.grad(scores.sum(), weight) for scores in (ours, torch.cat(theirs))
    )
    assert (gradient - expected).norm() < 1e-4 * expected.norm()
