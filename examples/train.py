"""Trains a small GPT on a built dataset, with attention that stays inside each document.

python examples/train.py data/dataset --length 256 --steps 100
"""

import argparse
from itertools import islice

import torch
from torch import nn

from corpusmill.loader import IGNORED, Batch, TokenDataset


class GPT(nn.Module):
    def __init__(self, vocabulary: int, length: int, width: int = 64, heads: int = 2, layers: int = 2) -> None:
        super().__init__()
        self.heads = heads
        self.tokens, self.positions = nn.Embedding(vocabulary, width), nn.Embedding(length, width)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, heads, 4 * width, dropout=0, batch_first=True, norm_first=True)
            for _ in range(layers)
        )
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, vocabulary))

    def forward(self, batch: Batch) -> torch.Tensor:
        inputs, positions, visible = (
            torch.as_tensor(part, device=self.tokens.weight.device)
            for part in (batch.inputs, batch.positions, batch.attention_mask())
        )
        # These layers want what is hidden, once for each head. `scaled_dot_product_attention` takes `visible` as it is.
        hidden = ~visible[:, 0].repeat_interleave(self.heads, dim=0)
        state = self.tokens(inputs) + self.positions(positions)
        for layer in self.layers:
            state = layer(state, hidden)
        return self.output(state)


def train(data: TokenDataset, rows: int, steps: int) -> None:
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = GPT(data.vocabulary, data.length).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for step, batch in islice(data.batches(rows), steps):
        targets = torch.as_tensor(batch.targets, device=device)
        loss = nn.functional.cross_entropy(model(batch).flatten(0, 1), targets.flatten(), ignore_index=IGNORED)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(f"step {step}: loss {loss.item():.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--length", type=int, help="of a row; by default the dataset's pack.length")
    parser.add_argument("--rows", type=int, default=2, help="in a batch")
    parser.add_argument("--steps", type=int, default=100, help="at most; the loop ends after one pass")
    arguments = parser.parse_args()
    train(TokenDataset(arguments.dataset, length=arguments.length), arguments.rows, arguments.steps)
