"""PyG's compiled sampler and nearest neighbours, and SciPy's k-d tree."""

from functools import partial

import pyg_lib
import torch
import torch_cluster
import torch_scatter
import torch_sparse
from contest import Array, Case, Entry, peer
from neighbors import seed_edges, squared_distances, squared_distances_in
from scipy.spatial import KDTree

VERSION = ", ".join(
    f"{extension.__name__} {extension.__version__}"
    for extension in (pyg_lib, torch_cluster, torch_scatter, torch_sparse)
)


@peer("pyg-lib", "sampling")
def sample(c: Case) -> Entry:
    """Runs what NeighborLoader runs.

    That is less work than the others': it draws for a node only in the layer that
    first reaches it, and gives one list of edges for all layers.
    """
    graph = c["offsets"].long(), c["src"].long(), c["seeds"].long()
    hops = c["fanouts"].flip(0).tolist()
    call = partial(pyg_lib.sampler.neighbor_sample, *graph, hops, csc=True)
    return Entry(call, lambda r: seed_edges(c, r[2][r[0]], r[1]))


@peer("pytorch_cluster", "nearest")
def nearest(c: Case) -> Entry:
    """On the CPU this is nanoflann's k-d tree."""
    workers = torch.get_num_threads()
    call = partial(torch_cluster.knn_graph, c["x"], int(c["k"]), num_workers=workers)
    return Entry(call, lambda edges: squared_distances(c, *edges))


@peer("SciPy's k-d tree (not judged)", "nearest")
def tree(c: Case) -> Entry:
    x, k = c["x"].numpy(), int(c["k"])

    def call() -> Array:
        return KDTree(x).query(x, k + 1, workers=torch.get_num_threads())[1]

    return Entry(call, partial(squared_distances_in, c))
