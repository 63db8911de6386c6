"""faiss, whose heaps select from rows on all threads."""

import faiss
from contest import Array, Call, Case, peer

VERSION = f"faiss {faiss.__version__}"


@peer("faiss", "top-k")
def heaps(c: Case) -> Call:
    x, (rows, k) = c["x"].numpy(), c.output_extents[0]
    best = faiss.ResultHeap(rows, k)

    def call() -> tuple[Array, Array]:
        best.heaps.heapify()
        best.heaps.addn(x.shape[1], faiss.swig_ptr(x))
        best.finalize()
        return best.D, best.I

    return call
