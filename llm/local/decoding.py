"""Decoding algorithms, independent of any model.

A decoder is a generator: it yields the prefixes whose next-token logits it needs, is sent those
logits, and returns its replies. Many decoders can thus share each pass through a model. Each has
its own random generator, so its result does not depend on what it is batched with.
"""

from collections.abc import Container, Generator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from ...traces.records import Tokens

Ids: TypeAlias = tuple[int, ...]
Query: TypeAlias = tuple[Ids, Ids | None]
"""A prefix, and the next tokens of interest: None for the whole vocabulary."""
Decoder: TypeAlias = Generator[list[Query], list[NDArray[np.float64]], list[Tokens]]

_COLDEST = 1e-4


@dataclass(frozen=True, slots=True)
class _Beam:
    """The options that share a prefix, with its log-probability and that plus Gumbel noise."""

    options: list[Ids]
    log_prob: float
    key: float

    def fork(self) -> tuple[Ids, Ids]:
        """The tokens that the options share, and the differing tokens that come next."""
        columns = takewhile(lambda tokens: len(set(tokens)) == 1, zip(*self.options, strict=False))
        shared = tuple(tokens[0] for tokens in columns)
        return shared, tuple(sorted({option[len(shared)] for option in self.options}))


def choose(
    prompt: Ids,
    options: Sequence[Ids],
    samples: int,
    temperature: float,
    rng: np.random.Generator,
    planned: Ids | None = None,
) -> Decoder:
    """Draw distinct options, none of which is a prefix of another.

    The model is asked only where the options differ. This is stochastic beam search (Kool et al.,
    2019), which samples without replacement. If the `planned` option is not among several
    samples, it takes the last place.

    A pass through the model costs about as much as fifty tokens do. So every fork on the way to
    the planned option is asked at the start, and a model that keeps to the plan needs one pass.
    """
    beams = [_Beam(sorted(set(options)), 0.0, 0.0)]
    ahead = _forks_to(planned, options) if planned else []
    known: dict[Ids, NDArray[np.float64]] = {}
    while undecided := [beam for beam in beams if len(beam.options) > 1]:
        forks = [beam.fork() for beam in undecided]
        if due := {shared: tokens for shared, tokens in [*forks, *ahead] if shared not in known}:
            answers = yield [(prompt + shared, tokens) for shared, tokens in due.items()]
            known |= zip(due, answers, strict=True)
        beams = [beam for beam in beams if len(beam.options) == 1]
        for beam, (shared, tokens) in zip(undecided, forks, strict=True):
            log_probs = beam.log_prob + log_softmax(known[shared] / max(temperature, _COLDEST))
            keys = _with_maximum(rng.gumbel(log_probs), beam.key)
            for token, log_prob, key in zip(tokens, log_probs, keys, strict=True):
                branch = [option for option in beam.options if option[len(shared)] == token]
                beams.append(_Beam(branch, log_prob, key))
        beams = sorted(beams, key=lambda beam: -beam.key)[:samples]
    drawn = [beam.options[0] for beam in beams]
    if planned and samples > 1 and planned not in drawn:
        drawn[-1] = planned
    return [Tokens(prompt, option, _allowed(option, options)) for option in drawn]


def write(
    prompt: Ids,
    stops: Container[int],
    max_tokens: int,
    samples: int,
    temperature: float,
    rng: np.random.Generator,
) -> Decoder:
    """Sample free text, up to and including a stop token."""
    replies: list[list[int]] = [[] for _ in range(samples)]
    for _ in range(max_tokens):
        unfinished = [reply for reply in replies if not reply or reply[-1] not in stops]
        if not unfinished:
            break
        answers = yield [((*prompt, *reply), None) for reply in unfinished]
        for reply, logits in zip(unfinished, answers, strict=True):
            reply.append(int(rng.gumbel(logits / max(temperature, _COLDEST)).argmax()))
    return [Tokens(prompt, tuple(reply)) for reply in replies]


def score(tokens: Tokens, into: list[float]) -> Decoder:
    """Find the log-probability of each token of a given reply."""
    reply = tokens.reply
    answers = yield [(tokens.prompt + reply[:length], None) for length in range(len(reply))]
    into += [float(log_softmax(row)[token]) for token, row in zip(reply, answers, strict=True)]
    return [tokens]


def _with_maximum(gumbels: NDArray[np.float64], maximum: float) -> NDArray[np.float64]:
    """Shift Gumbel variables so that their largest is `maximum`, keeping their joint law."""
    with np.errstate(divide="ignore"):
        gaps = np.log(-np.expm1(gumbels - gumbels.max())) - gumbels
    shifted: NDArray[np.float64] = -np.logaddexp(-maximum, gaps)
    return shifted


def _forks_to(option: Ids, options: Sequence[Ids]) -> list[tuple[Ids, Ids]]:
    allowed = enumerate(_allowed(option, options))
    return [(option[:position], tokens) for position, tokens in allowed if len(tokens) > 1]


def _allowed(chosen: Ids, options: Sequence[Ids]) -> tuple[Ids, ...]:
    allowed = []
    for position, token in enumerate(chosen):
        allowed.append(tuple(sorted({option[position] for option in options})))
        options = [option for option in options if option[position] == token]
    return tuple(allowed)
