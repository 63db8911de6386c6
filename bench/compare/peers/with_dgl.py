"""DGL, whose SpMM is LIBXSMM's."""

import os
from functools import partial

import dgl
import torch
from contest import HALVES, Call, Case, Entry, peer

VERSION = f"DGL {dgl.__version__} on PyTorch {torch.__version__}"


def graph(c: Case) -> dgl.DGLGraph:
    ids = c.inputs.get("ids", torch.arange(len(c["src"]), dtype=torch.int32))
    return dgl.graph(("csc", (c["offsets"], c["src"], ids)), num_nodes=c.nodes())


def sparing_libxsmm(run: Call) -> Call:
    """Turns LIBXSMM off, in a run limited to AVX2, for a call that it then lacks."""

    def call() -> object:
        dgl.use_libxsmm(False)
        out = run()
        dgl.use_libxsmm(True)
        return out

    return call if "LIBXSMM_TARGET" in os.environ else run


@peer("DGL", "spmm-sum")
def total(c: Case) -> Call:
    return partial(dgl.ops.copy_u_sum, graph(c), c["x"])


@peer("DGL in bfloat16", *HALVES)
def total_of_halves(c: Case) -> Entry:
    call = partial(dgl.ops.copy_u_sum, graph(c), c["x"].bfloat16())
    return Entry(sparing_libxsmm(call), torch.Tensor.float)


@peer("DGL", "spmm-mean")
def mean(c: Case) -> Call:
    return partial(dgl.ops.copy_u_mean, graph(c), c["x"])


@peer("DGL", "spmm-max")
def maximum(c: Case) -> Entry:
    # DGL leaves minus infinity where a node has no edge, and no feature is negative.
    call = partial(dgl.ops.copy_u_max, graph(c), c["x"])
    return Entry(sparing_libxsmm(call), torch.relu)


@peer("DGL", "spmm-weighted", "spmm-weighted-shuffled")
def weighted(c: Case) -> Call:
    return partial(dgl.ops.u_mul_e_sum, graph(c), c["x"], c["w"][:, None])


@peer("DGL", "sddmm-dot")
def dots(c: Case) -> Call:
    g = graph(c)
    g.create_formats_()  # on the CPU, its SDDMM reads COO
    return partial(dgl.ops.u_dot_v, g, c["x"], c["y"])


@peer("DGL", "edge-softmax")
def softmax(c: Case) -> Call:
    return partial(dgl.ops.edge_softmax, graph(c), c["scores"])


@peer("DGL", "gat")
def attention(c: Case) -> Call:
    """Runs what GATConv runs after its projection."""
    g = graph(c)
    g.create_formats_()
    wrt = [c[name].detach().requires_grad_() for name in ("x", "attn_src", "attn_dst")]

    def call() -> tuple[torch.Tensor, ...]:
        x, *weights = wrt
        halves = [(x * weight).sum(-1, keepdim=True) for weight in weights]
        scores = torch.nn.functional.leaky_relu_(dgl.ops.u_add_v(g, *halves), 0.2)
        out = dgl.ops.u_mul_e_sum(g, x, dgl.ops.edge_softmax(g, scores))
        return out, *torch.autograd.grad(out, wrt, c["grad"])

    return call


@peer("DGL", "relational")
def relational(c: Case) -> Entry:
    """Runs one product for each basis, which beats broadcasting over the bases."""
    product, weights = partial(dgl.ops.u_mul_e_sum, graph(c), c["x"]), c.basis_weights()
    return Entry(lambda: [product(w[:, None]) for w in weights()], torch.hstack)


@peer("DGL", "spmm-distance")
def distance(c: Case) -> Call:
    """Composes its kernels, which beats a function of the edges in update_all."""
    c.need_messages(copies=1)
    g, x = graph(c), c["x"]
    g.create_formats_()
    return lambda: dgl.ops.copy_e_sum(g, dgl.ops.u_sub_v(g, x, x).abs_())


@peer("DGL", "from-edges")
def from_edges(c: Case) -> Entry:
    def build() -> dgl.DGLGraph:
        g = dgl.graph((c["src"], c["dst"]), num_nodes=len(c["x"]))
        g.adj_tensors("csc")
        return g

    return Entry(build, lambda g: dgl.ops.u_mul_e_sum(g, c["x"], c["w"]))
