"""Trains through torch.compile, in the mode given. The steps after the second are in the range `steady`."""

import sys

import torch
from torch import nn

# A CUDA graph cannot hold this, so Inductor cuts the model in two around it.
THROUGH_THE_HOST = "through-the-host" in sys.argv


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down, self.norm = nn.Linear(512, 1024), nn.Linear(1024, 512), nn.LayerNorm(512)

    def forward(self, batch):
        hidden = self.up(batch)
        hidden = nn.functional.gelu(hidden)
        if THROUGH_THE_HOST:
            hidden = hidden.cpu().cuda()
        output = self.down(hidden)
        return self.norm(output)


model = Block().cuda().half()
compiled = torch.compile(model, mode=sys.argv[1])
batch = torch.empty(2048, 512, device="cuda", dtype=torch.half)


def step():
    compiled(batch).sum().backward()
    model.zero_grad()


step()
step()
torch.cuda.synchronize()
with torch.cuda.nvtx.range("steady"):
    for _ in range(18):
        step()
