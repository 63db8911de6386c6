"""Writes layers.safetensors: what PyTorch's and PyG's layers compute, in float64.

It needs PyG 2.7 and safetensors. The cases have the names of those in layers_test.go.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
import torch_geometric
from safetensors.torch import save_file
from torch import Tensor, nn
from torch_geometric import nn as gnn

NODES, IN, OUT, HEADS, EDGE_WIDTH, TYPES = 9, 4, 3, 2, 2, 3

# Node 0 has parallel edges, 1 has a loop, 2 has two, and 3 has nothing but a loop.
# No edge enters 4, none leaves 5, and 8 is isolated.
SRC = [1, 1, 6, 2, 0, 4, 2, 1, 3, 7, 0, 2, 4, 6, 7, 0, 1]
DST = [0, 1, 5, 2, 1, 0, 6, 0, 3, 2, 7, 2, 6, 1, 5, 2, 7]

# Each graph has those of the edges that enter its destinations, the first nodes.
DESTINATIONS = {"square": NODES, "flow": 5, "edgeless": NODES}

Arrays = dict[str, Tensor]


def gin(train_eps: bool) -> nn.Module:
    mlp = nn.Sequential(nn.Linear(IN, 5), nn.ReLU(), nn.Linear(5, OUT))
    layer: nn.Module = gnn.GINConv(mlp, train_eps=train_eps)
    return layer


LAYERS: dict[str, Callable[[], nn.Module]] = {
    "linear": partial(nn.Linear, IN, OUT),
    "linear-unbiased": partial(nn.Linear, IN, OUT, bias=False),
    "layernorm": partial(nn.LayerNorm, IN),
    "batchnorm": partial(nn.BatchNorm1d, IN),
    "batchnorm-inferring": lambda: nn.BatchNorm1d(IN).eval(),
    "sage": partial(gnn.SAGEConv, IN, OUT),
    "sage-widening": partial(gnn.SAGEConv, IN, 6, aggr="sum", bias=False),
    "sage-max": partial(gnn.SAGEConv, IN, OUT, aggr="max", normalize=True),
    "sage-product": partial(gnn.SAGEConv, IN, OUT, aggr="mul"),
    "gin": partial(gin, False),
    "gin-learnt": partial(gin, True),
    "rgcn": partial(gnn.RGCNConv, IN, OUT, TYPES),
    "rgcn-bases": partial(gnn.RGCNConv, IN, OUT, TYPES, num_bases=2),
    "rgcn-widening": partial(gnn.RGCNConv, IN, 6, TYPES),
    "rgcn-widening-bases": partial(gnn.RGCNConv, IN, 6, TYPES, num_bases=2),
}
for suffix in ("", "-weights"):
    gcn = partial(gnn.GCNConv, IN, OUT)
    LAYERS[f"gcn{suffix}"] = gcn
    LAYERS[f"gcn-loopless{suffix}"] = partial(gcn, add_self_loops=False)
    LAYERS[f"gcn-plain{suffix}"] = partial(gcn, normalize=False, bias=False)
for suffix, width in (("", None), ("-features", EDGE_WIDTH)):
    for name, kind in (
        ("gat", gnn.GATConv),
        ("gatv2", gnn.GATv2Conv),
        ("transformer", gnn.TransformerConv),
    ):
        heads = partial(kind, IN, OUT, HEADS, edge_dim=width)
        loopless = {} if name == "transformer" else {"add_self_loops": False}
        LAYERS[f"{name}{suffix}"] = heads
        LAYERS[f"{name}-plain{suffix}"] = partial(
            heads, concat=False, bias=False, **loopless
        )


def under(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}/{name}": a.detach().clone() for name, a in arrays.items()}


def graph(name: str) -> Arrays:
    src, dst = torch.tensor(SRC), torch.tensor(DST)
    kept = dst < (0 if name == "edgeless" else DESTINATIONS[name])
    edges = int(kept.sum())
    return {
        "src": src[kept],
        "dst": dst[kept],
        "types": torch.randint(TYPES, (edges,)),
        "weights": torch.rand(edges) + 0.5,
        "features": torch.randn(edges, EDGE_WIDTH),
    }


def first_ranges(make: Callable[[], nn.Module]) -> Arrays:
    """Returns the least and the greatest first value of each parameter."""
    states = [make().state_dict() for _ in range(300)]
    drawn = {name: torch.stack([s[name] for s in states]) for name in states[0]}
    return {name: torch.stack(a.aminmax()).double() for name, a in drawn.items()}


def overwritten(g: Arrays) -> Tensor:
    """Marks the loops that GCNConv replaces with a later one on the same node."""
    loops = g["src"] == g["dst"]
    same = (g["dst"][:, None] == g["dst"]) & loops[:, None] & loops
    return same.triu(1).any(1)


def run(case: str, layer: nn.Module, x: Tensor, g: Arrays, rows: int) -> Arrays:
    """Returns the output, and the gradients of the sum of out[i] · cos(i)."""
    inputs = {"x": x.clone().requires_grad_()}
    if (data := case.rpartition("-")[2]) in g:
        inputs["edge"] = g[data].clone().requires_grad_()
    arguments = list(inputs.values())
    if isinstance(layer, gnn.MessagePassing):
        arguments.insert(1, torch.stack([g["src"], g["dst"]]))
    if isinstance(layer, gnn.RGCNConv):
        arguments.append(g["types"])
    out = layer(*arguments)[:rows]
    loss = (out.flatten() * torch.arange(float(out.numel())).cos()).sum()
    wrt = inputs | dict(layer.named_parameters())
    found = torch.autograd.grad(loss, list(wrt.values()), materialize_grads=True)
    grads = dict(zip(wrt, found, strict=True))
    if case == "gcn-weights":
        # Such a weight changes nothing, yet PyTorch gives it the later one's gradient.
        grads["edge"][overwritten(g)] = 0
    return (
        {"out": out}
        | under("grad", grads)
        | under("after", dict(layer.named_buffers()))
    )


def main() -> None:
    torch.manual_seed(1)
    torch.set_default_dtype(torch.float64)
    x, graphs = torch.randn(NODES, IN), {name: graph(name) for name in DESTINATIONS}
    arrays = {"x": x}
    for name, g in graphs.items():
        arrays |= under(name, g)
    for case, make in LAYERS.items():
        layer = make()
        for value in layer.state_dict().values():  # so that no term hides behind a 0
            if value.is_floating_point():
                value.add_(torch.rand_like(value) / 2)
        arrays |= under(f"{case}/first", first_ranges(make))
        arrays |= under(f"{case}/state", layer.state_dict())
        for name in graphs if isinstance(layer, gnn.MessagePassing) else ["square"]:
            results = run(case, layer, x, graphs[name], DESTINATIONS[name])
            arrays |= under(f"{case}/{name}", results)
    versions = {"torch": str(torch.__version__), "pyg": torch_geometric.__version__}
    dense = {name: a.contiguous() for name, a in arrays.items()}
    save_file(dense, Path(__file__).with_suffix(".safetensors"), versions)


if __name__ == "__main__":
    main()
