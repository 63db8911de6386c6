"""DGL's samplers: the classic one, fused and not, and GraphBolt's."""

from functools import partial
from typing import Any

import dgl
import torch
from contest import Case, Entry, peer
from dgl import graphbolt
from neighbors import seed_edges
from torch import Tensor


def classic(fused: bool, ids: torch.dtype, c: Case) -> Entry:
    """Without the fusion a block is in COO form, and its CSC form is left out."""
    csc = c["offsets"].to(ids), c["src"].to(ids), torch.tensor([], dtype=ids)
    g, seeds = dgl.graph(("csc", csc), num_nodes=c.nodes()), c["seeds"].to(ids)
    sampler = dgl.dataloading.NeighborSampler(c["fanouts"].tolist(), fused=fused)

    def read(result: Any) -> tuple[Tensor, Tensor]:
        last = result[2][-1]
        src, dst = last.edges()
        return seed_edges(c, last.srcdata[dgl.NID][src.long()], dst)

    return Entry(partial(sampler.sample_blocks, g, seeds), read)


peer("DGL", "sampling")(partial(classic, False, torch.int32))
peer("DGL, fused", "sampling")(partial(classic, True, torch.int64))


@peer("DGL GraphBolt", "sampling")
def bolt(c: Case) -> Entry:
    """Runs the two steps of each layer without the pipeline around them."""
    g = graphbolt.fused_csc_sampling_graph(c["offsets"], c["src"])
    fanouts = c["fanouts"].long().flip(0).split(1)

    def call() -> list[Any]:
        nodes, layers = c["seeds"], []
        for fanout in fanouts:
            drawn = g.sample_neighbors(nodes, fanout).sampled_csc
            nodes, csc = graphbolt.unique_and_compact_csc_formats(drawn, nodes)
            layers.append((nodes, csc))
        return layers

    def read(layers: list[Any]) -> tuple[Tensor, Tensor]:
        nodes, csc = layers[0]
        dst = torch.repeat_interleave(csc.indptr.diff())
        return seed_edges(c, nodes[csc.indices.long()], dst)

    return Entry(call, read)
