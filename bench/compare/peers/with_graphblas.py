"""SuiteSparse:GraphBLAS, through python-graphblas."""

from functools import partial

import graphblas as gb
from contest import PRODUCTS, Case, Entry, peer

VERSION = "GraphBLAS " + ".".join(map(str, gb.ss.about["library_version"]))


def product(in_place: bool, c: Case) -> Entry:
    a = gb.io.from_scipy_sparse(c.merged_matrix())
    x = gb.Vector.from_dense(c["x"].double().numpy())
    out = gb.Vector.from_dense(c.output().double().zero_().numpy())
    a.wait()
    target, ax = (out(gb.binary.plus) if in_place else out), a.mxv(x)

    def call() -> gb.Vector:
        target.update(ax)
        return out.wait()

    return Entry(call, lambda result: result.to_dense(fill_value=0))


# Adding to a full vector has a kernel of its own. That peer is spared clearing it.
peer("GraphBLAS", "spmv")(partial(product, False))
peer("GraphBLAS (adding)", "spmv")(partial(product, True))


@peer("GraphBLAS (adding)", *PRODUCTS)
def aggregate(c: Case) -> Entry:
    """Adds to a full matrix, by its fastest kernel. Parallel edges stay."""
    update = c.operator()
    a = gb.Matrix.ss.import_csr(
        nrows=c.nodes(),
        ncols=c.nodes(),
        indptr=c["offsets"].numpy(),
        col_indices=c["src"].numpy(),
        values=update().values().numpy(),
    )
    x, out = (
        gb.Matrix.ss.import_fullr(m.numpy()) for m in (c["x"], c.output().zero_())
    )
    target, ax = out(gb.binary.plus), a.wait().mxm(x)

    def call() -> gb.Matrix:
        update()  # the cost of ordering weights; its own copy of them is spared
        target.update(ax)
        return out.wait()

    return Entry(call, gb.Matrix.to_dense)
