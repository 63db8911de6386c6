"""GraphSAGE on a whole graph in PyG. A list of edges would store every message."""

from typing import Any

from contest import Call, Case, peer
from pyg_flavor import EXTENDED, PYG
from torch_geometric.nn import SAGEConv
from torch_geometric.typing import SparseTensor
from training import SAGE, inference, with_weights


def on(c: Case, adjacency: Any) -> Call:
    model = with_weights(c, SAGE(c, SAGEConv, 0))
    return inference(c, model, adjacency, lambda conv, h, g: conv(h, g))


@peer(f"{PYG} (CSR)", "full-inference")
def by_matrix(c: Case) -> Call:
    return on(c, c.matrix())


def by_sparse_tensor(c: Case) -> Call:
    offsets, src, sizes = c["offsets"].long(), c["src"].long(), (c.nodes(), c.nodes())
    return on(
        c, SparseTensor(rowptr=offsets, col=src, sparse_sizes=sizes, is_sorted=True)
    )


if EXTENDED:
    peer(f"{PYG} (SparseTensor)", "full-inference")(by_sparse_tensor)
