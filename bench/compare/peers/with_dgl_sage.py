"""GraphSAGE in DGL: a step, with its sampler called directly, and a whole graph."""

from functools import partial
from typing import Any

import dgl
import torch
from contest import Call, Case, Entry, peer
from dgl.nn import SAGEConv
from torch import Tensor
from training import (
    SAGE,
    adam,
    inference,
    seeds_of,
    shared_blocks,
    training,
    with_weights,
)

NAMES = {
    "lin_l.weight": "fc_neigh.weight",
    "lin_l.bias": "fc_self.bias",
    "lin_r.weight": "fc_self.weight",
}


def rename(name: str) -> str:
    convs, layer, rest = name.split(".", 2)
    return f"{convs}.{layer}.{NAMES[rest]}"


def model_of(c: Case, rate: float) -> torch.nn.Module:
    layer = partial(SAGEConv, aggregator_type="mean")
    return with_weights(c, SAGE(c, layer, rate), rename)


@peer("DGL", "full-inference")
def whole_graph(c: Case) -> Call:
    csc = c["offsets"], c["src"], torch.tensor([], dtype=torch.int32)
    g = dgl.graph(("csc", csc), num_nodes=c.nodes())
    return inference(c, model_of(c, 0), g, lambda conv, h, g: conv(g, h))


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

    return training(
        lambda dropout: model_of(c, 0.5 * dropout),
        adam(0.003),
        lambda number: sampler.sample_blocks(g, seeds_of(c, number).long()),
        forward,
        compared,
    )
