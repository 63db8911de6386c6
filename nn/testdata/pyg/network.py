"""A network with every layer, as in network_test.go. It needs PyG 2.7 and safetensors.

python network.py                  trains it, and writes network.safetensors and
                                   task.safetensors, which has its scores too
python network.py WEIGHTS SCORES   loads other weights, and writes their scores
"""

import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch_geometric import nn as gnn

HERE = Path(__file__).parent
NODES, EDGES, IN, EDGE_WIDTH, TYPES, CLASSES = 40, 160, 5, 2, 3, 3


class Network(nn.Module):  # type: ignore[misc]  # PyTorch is not there when types are checked
    def __init__(self) -> None:
        super().__init__()
        self.gcn, self.batch = gnn.GCNConv(IN, 8), nn.BatchNorm1d(8)
        self.sage, self.layer = gnn.SAGEConv(8, 8), nn.LayerNorm(8)
        self.gat = gnn.GATConv(8, 4, 2, edge_dim=EDGE_WIDTH)
        self.gatv2 = gnn.GATv2Conv(8, 4, 2, edge_dim=EDGE_WIDTH)
        self.transformer = gnn.TransformerConv(8, 4, 2, edge_dim=EDGE_WIDTH)
        self.gin = gnn.GINConv(nn.Sequential(nn.Linear(8, 8), nn.Tanh()))
        self.rgcn = gnn.RGCNConv(8, 8, TYPES, num_bases=2)
        self.head = nn.Linear(8, CLASSES)

    def forward(self, task: dict[str, Tensor]) -> Tensor:
        edges = task["edges"]
        h = self.batch(self.gcn(task["x"], edges)).relu()
        h = self.layer(self.sage(h, edges))
        for attention in self.gat, self.gatv2, self.transformer:
            h = h + attention(h, edges, task["features"]).tanh()
        scores: Tensor = self.head(
            h + self.rgcn(self.gin(h, edges), edges, task["types"])
        )
        return scores


def train() -> None:
    torch.manual_seed(1)
    task = {
        "x": torch.randn(NODES, IN),
        "edges": torch.randint(NODES, (2, EDGES)),
        "features": torch.randn(EDGES, EDGE_WIDTH),
        "types": torch.randint(TYPES, (EDGES,)),
        "labels": torch.randint(CLASSES, (NODES,)),
    }
    network = Network()
    adam = torch.optim.Adam(network.parameters(), lr=0.01)
    for _ in range(50):
        adam.zero_grad()
        torch.autograd.backward(
            nn.functional.cross_entropy(network(task), task["labels"])
        )
        adam.step()
    save_file(network.state_dict(), HERE / "network.safetensors")
    scores = network.eval()(task).detach()
    save_file(task | {"scores": scores}, HERE / "task.safetensors")


def predict(weights: str, scores: str) -> None:
    network = Network().eval()
    network.load_state_dict(load_file(weights), strict=True)
    save_file(
        {"scores": network(load_file(HERE / "task.safetensors")).detach()}, scores
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        predict(*sys.argv[1:])
    else:
        train()
