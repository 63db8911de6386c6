"""Trains a GCN in PyG to mark the nodes that lie next to a marked one, and exports it."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch_geometric.nn.models import GCN
from torch_geometric.utils import scatter, to_undirected

torch.manual_seed(1)
model = GCN(in_channels=2, hidden_channels=16, num_layers=2, out_channels=2)
adam = torch.optim.Adam(model.parameters(), lr=0.02)
for _ in range(600):
    edges = to_undirected(torch.randint(500, (2, 500)))
    marked = (torch.rand(500) < 0.15).long()
    near = marked | scatter(marked[edges[0]], edges[1], dim_size=500, reduce="max")
    scores = model(torch.eye(2)[marked], edges)
    adam.zero_grad()
    torch.autograd.backward(torch.nn.functional.cross_entropy(scores, near))
    adam.step()

# This line is the whole export.
save_file(model.state_dict(), Path(__file__).with_name("model.safetensors"))
