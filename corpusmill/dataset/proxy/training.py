"""A model's training and scoring on arrays of rows. A row has one token more than its length, for the last target."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from corpusmill.core.errors import BuildError
from corpusmill.dataset.proxy.model import GPT
from corpusmill.dataset.proxy.vocabulary import Tokens
from corpusmill.dataset.proxy.weights import DomainWeights

if TYPE_CHECKING:
    from corpusmill.config.proxy import Training

_WARMUP = 0.02  # of the steps
_DECAY = 0.7  # the last part of the steps, over which the rate falls in a straight line to zero


class Learner:
    def __init__(self, settings: "Training", seed: int, device: str) -> None:
        torch.set_num_threads(1)  # the order of a sum depends on the threads
        torch.manual_seed(seed)
        self.settings, self.device = settings, device
        self.model = GPT(settings.layers, settings.width, settings.length).to(device)

    def token_losses(self, rows: Tokens) -> Tensor:
        with torch.autocast(self.device, torch.bfloat16, enabled=_has_bfloat16(self.device)):
            return self.model(self._tensor(rows)).view(len(rows), -1)

    def train(self, rows: Tokens, objective: Callable[[slice, Tensor], Tensor] | None = None) -> list[float]:
        """One pass over `rows`, and each step's loss in bits. An `objective` makes that from the tokens' losses."""
        steps, size = self.settings.steps, self.settings.rows
        matrices = [part for part in self.model.blocks.parameters() if part.ndim == 2]
        others = [part for part in self.model.parameters() if not any(part is matrix for matrix in matrices)]
        muon, adam = _Muon(matrices), torch.optim.Adam(others, betas=(0.9, 0.99), fused=True)
        curve = []
        for step in range(steps):
            rate = self.settings.learning_rate * min((step + 1) / steps / _WARMUP, 1, (1 - step / steps) / _DECAY)
            batch = slice(step * size, (step + 1) * size)
            losses = self.token_losses(rows[batch])
            loss = objective(batch, losses) if objective else losses.mean()
            curve.append(loss.item() / math.log(2))
            if not math.isfinite(curve[-1]):
                raise BuildError(f"A proxy model diverged at step {step}. Lower its `learning_rate`.")
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0, foreach=True)
            adam.param_groups[0]["lr"] = rate
            adam.step()
            muon.step(rate)
            self.model.zero_grad()
        return curve

    @torch.no_grad()
    def bits(self, rows: Tokens, spans: NDArray[np.int64]) -> float:
        """The loss on the tokens from the first to the second column of `spans`. Rows of like length should adjoin."""
        total = 0.0
        for first in range(0, len(rows), self.settings.rows):
            batch = slice(first, first + self.settings.rows)
            starts, ends = self._tensor(spans[batch]).T[:, :, None]
            targets = torch.arange(1, int(ends.max()), device=self.device)
            losses = self.model(self._tensor(rows[batch, : len(targets) + 1]), (starts <= targets) & (targets < ends))
            total += losses.sum(dtype=torch.float64).item()
        return total / math.log(2)

    def _tensor(self, numbers: NDArray[np.integer]) -> Tensor:
        return torch.from_numpy(numbers.astype(np.int64)).to(self.device)


class _Muon:
    """Momentum, made orthogonal (Jordan et al. 2024). Matrices learn more from few tokens with it than with Adam."""

    def __init__(self, matrices: Sequence[nn.Parameter]) -> None:
        self._groups = [[m for m in matrices if m.shape == shape] for shape in dict.fromkeys(m.shape for m in matrices)]
        self._momenta = [torch.zeros_like(torch.stack(group).detach()) for group in self._groups]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for group, momentum in zip(self._groups, self._momenta, strict=True):
            gradient = torch.stack([matrix.grad for matrix in group])
            update = gradient.lerp_(momentum.lerp_(gradient, 0.1), 0.9)
            update = update.bfloat16() if _has_bfloat16(update.device.type) else update
            height, width = group[0].shape
            update = _orthogonal(update.mT).mT if height > width else _orthogonal(update)
            for matrix, change in zip(group, update, strict=True):
                matrix.sub_(change, alpha=rate * max(1, height / width) ** 0.5)


def _orthogonal(wide: Tensor) -> Tensor:
    """Newton-Schulz steps, which bring the singular values of each matrix close to 1."""
    wide = wide / (wide.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = wide @ wide.mT
        wide = torch.baddbmm(wide, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
    return wide


def _has_bfloat16(device: str) -> bool:
    """Where it is emulated, it is slower than single precision."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def train_weights(
    proxy: Learner, reference: Learner, rows: Tokens, weights: DomainWeights, token_ratios: Sequence[float]
) -> None:
    """Train the `proxy` and the `weights` against each other. The `rows` take turns through the domains.

    The weights are shares of the dataset's tokens, each of which makes `token_ratios` of the model's in its domain.
    """
    domains = np.arange(len(rows)) % len(token_ratios)

    def weighted_loss(batch: slice, losses: Tensor) -> Tensor:
        with torch.no_grad():
            weights.update(losses.cpu().numpy(), reference.token_losses(rows[batch]).cpu().numpy(), domains[batch])
        shares = (weights.current * token_ratios)[domains[batch]]
        return losses.mean(dim=1) @ losses.new_tensor(shares / shares.sum())

    proxy.train(rows, weighted_loss)
