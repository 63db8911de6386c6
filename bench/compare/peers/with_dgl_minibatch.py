"""A step of GraphSAGE in DGL, with its sampler called directly."""

from functools import partial
from typing import Any

import dgl
import torch
from contest import Case, Entry, peer
from dgl.nn import SAGEConv
from torch import Tensor
from training import SAGE, adam, seeds_of, shared_blocks, training, with_weights

NAMES = {
    "lin_l.weight": "fc_neigh.weight",
    "lin_l.bias": "fc_self.bias",
    "lin_r.weight": "fc_self.weight",
}


def rename(name: str) -> str:
    convs, layer, rest = name.split(".", 2)
    return f"{convs}.{layer}.{NAMES[rest]}"


@peer("DGL", "mini-batch")
def step(c: Case) -> Entry:
    none = torch.tensor([], dtype=torch.int64)
    g = dgl.graph(
        ("csc", (c["offsets"].long(), c["src"].long(), none)), num_nodes=c.nodes()
    )
    sampler, labels = dgl.dataloading.NeighborSampler([5, 10, 15]), c["labels"].long()

    def forward(model: Any, batch: Any) -> tuple[Tensor, Tensor]:
        nodes, seeds, blocks = batch
        x = c["x"].index_select(0, nodes)
        return model(x, blocks, lambda conv, h, block: conv(block, h)), labels[seeds]

    def compared(model: Any) -> tuple[Any, Tensor]:
        blocks = [
            dgl.create_block(
                ("csc", (offsets.long(), src.long(), none)), sources, len(offsets) - 1
            )
            for offsets, src, sources in shared_blocks(c)
        ]
        return (c["block_nodes"], seeds_of(c, 0), blocks), model.convs[
            0
        ].fc_neigh.weight

    layer = partial(SAGEConv, aggregator_type="mean")
    return training(
        lambda dropout: with_weights(c, SAGE(c, layer, 0.5 * dropout), rename),
        adam(0.003),
        lambda number: sampler.sample_blocks(g, seeds_of(c, number).long()),
        forward,
        compared,
    )
