"""A small GPT. The output layer is most of a small model's work, so it is made as cheap as it can be."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from corpusmill.dataset.proxy.vocabulary import COMMON, SIZE

_HEAD = 32  # the width of an attention head
_ROWS = 64  # Chinese tokens are padded to a multiple of this, since PyTorch compiles and keeps a kernel for each shape


class GPT(nn.Module):
    def __init__(self, layers: int, width: int, length: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(SIZE, width)
        self.blocks = nn.ModuleList(_Block(width, length) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        # A softmax in two levels (Grave et al. 2017). The last class of the first stands for all Chinese tokens.
        self.common = nn.Parameter(torch.zeros(COMMON + 1, width))
        self.chinese = nn.Parameter(torch.zeros(SIZE - COMMON, width))
        nn.init.normal_(self.embedding.weight, std=0.1)

    def forward(self, rows: Tensor, scored: Tensor | None = None) -> Tensor:
        """The loss in nats of each token of `rows` but the first, or of those that are `scored`, in one dimension."""
        state = self.embedding(rows[:, :-1])
        for block in self.blocks:
            state = block(state)
        state, targets = self.norm(state), rows[:, 1:]
        state, targets = (
            (state.flatten(0, 1), targets.flatten()) if scored is None else (state[scored], targets[scored])
        )
        losses = _CrossEntropy.apply(state, self.common, targets.clamp(max=COMMON))
        [chinese] = torch.where(targets >= COMMON)
        if len(chinese):
            padding = -len(chinese) % _ROWS
            states, classes = functional.pad(state[chinese], (0, 0, 0, padding)), targets[chinese] - COMMON
            second = _CrossEntropy.apply(states, self.chinese, functional.pad(classes, (0, padding)))
            losses = losses.index_add(0, chinese, second[: len(chinese)])
        return losses


class _CrossEntropy(torch.autograd.Function):
    """A linear layer and its softmax loss. It passes over the probabilities once, where autograd would four times."""

    @staticmethod
    def forward(context: Any, state: Tensor, weight: Tensor, targets: Tensor) -> Tensor:
        logits = state @ weight.T
        errors = torch.softmax(logits, dim=1, dtype=logits.dtype)
        right = errors.gather(1, targets[:, None])
        errors.scatter_(1, targets[:, None], right - 1)
        context.save_for_backward(state, weight, errors)
        return -right[:, 0].float().clamp(min=1e-30).log()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        state, weight, errors = context.saved_tensors
        of_state = (errors @ weight.to(errors.dtype)) * gradient[:, None]
        return of_state, ((state * gradient[:, None]).to(errors.dtype).T @ errors).T, None


class _Block(nn.Module):
    rotations: Tensor

    def __init__(self, width: int, length: int) -> None:
        super().__init__()
        self.before_attention = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width, bias=False))
        self.after_attention = nn.Linear(width, width, bias=False)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width, bias=False),
            nn.GELU(),
            nn.Linear(4 * width, width, bias=False),
        )
        nn.init.zeros_(self.after_attention.weight)
        nn.init.zeros_(self.feed_forward[-1].weight)
        # Rotary positions, which unlike learned ones work from the first step.
        angles = torch.outer(torch.arange(length), length ** -torch.linspace(0, 1, _HEAD // 2))
        self.register_buffer("rotations", torch.polar(torch.ones_like(angles), angles)[:, None])

    def forward(self, state: Tensor) -> Tensor:
        queries, keys, values = self.before_attention(state).unflatten(-1, (3, -1, _HEAD)).unbind(2)
        by_head = (part.transpose(1, 2) for part in (self._rotated(queries), self._rotated(keys), values))
        state = state + self.after_attention(_attend(*by_head).transpose(1, 2).flatten(2))
        return state + self.feed_forward(state)

    def _rotated(self, heads: Tensor) -> Tensor:
        pairs = torch.view_as_complex(heads.float().unflatten(-1, (-1, 2)))
        return torch.view_as_real(pairs * self.rotations[: heads.shape[1]]).flatten(-2).to(heads.dtype)


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    length = queries.shape[2]
    if queries.is_cuda or length > 256:
        return functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)
    # On a CPU and short rows, this is three times as fast as the fused kernel.
    future = queries.new_full((length, length), -torch.inf).triu(1)
    scores = torch.baddbmm(future, queries.flatten(0, 1), keys.flatten(0, 1).mT, alpha=_HEAD**-0.5)
    return (scores.softmax(-1) @ values.flatten(0, 1)).unflatten(0, queries.shape[:2])
