"""A small variational autoencoder on the CPU.

It is a function of its data and its seed, and leaves torch's global generator and threads alone.
"""

from itertools import pairwise

import torch
from torch import Tensor

from ..evidence.credit import Floats

HIDDEN, LATENT = 64, 8
UPDATES, BATCH, LEARNING_RATE = 400, 128, 5e-3


class Autoencoder:
    """Trained on `rows`. A column's weight is what an error in it costs, against the prior."""

    def __init__(self, rows: Floats, weights: Floats, seed: int) -> None:
        self._rng = torch.Generator().manual_seed(seed)
        self._encoder = _Network(self._rng, len(weights), HIDDEN, 2 * LATENT)
        self._decoder = _Network(self._rng, LATENT, HIDDEN, len(weights))
        # Scaled like this, the columns that cost the most are also the loudest inputs.
        self._scale = _tensor(weights).sqrt()
        self._train(_tensor(rows) * self._scale)

    @torch.no_grad()
    def encode(self, rows: Floats) -> Floats:
        """The mean of each row's posterior."""
        return self._encoder(_tensor(rows) * self._scale)[:, :LATENT].double().numpy()

    @torch.no_grad()
    def decode(self, latents: Floats) -> Floats:
        return (self._decoder(_tensor(latents)) / self._scale).double().numpy()

    def _train(self, rows: Tensor) -> None:
        optimizer = torch.optim.Adam(self._encoder.tensors + self._decoder.tensors)
        for update in range(UPDATES):
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - update / UPDATES)
            optimizer.zero_grad()
            self._loss(rows[torch.randint(len(rows), (BATCH,), generator=self._rng)]).backward()
            optimizer.step()

    def _loss(self, rows: Tensor) -> Tensor:
        """The negative evidence lower bound, for Gaussian errors and a standard normal prior."""
        mean, log_variance = self._encoder(rows).chunk(2, dim=1)
        log_variance = log_variance.clamp(max=4)
        latents = mean + (log_variance / 2).exp() * torch.randn(mean.shape, generator=self._rng)
        error = (self._decoder(latents) - rows).square().sum()
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum()
        return (error + divergence) / (2 * len(rows))


class _Network:
    """Two dense layers. `torch.nn.Linear` would draw its weights from the global generator."""

    def __init__(self, rng: torch.Generator, *sizes: int) -> None:
        self.tensors = [
            tensor.requires_grad_()
            for inputs, outputs in pairwise(sizes)
            for tensor in (
                torch.randn(inputs, outputs, generator=rng) / (3 * inputs) ** 0.5,
                torch.zeros(outputs),
            )
        ]

    def __call__(self, rows: Tensor) -> Tensor:
        first, first_bias, second, second_bias = self.tensors
        return torch.nn.functional.silu(rows @ first + first_bias) @ second + second_bias


def _tensor(values: Floats) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)
