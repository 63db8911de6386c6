"""faiss, whose heaps select from rows on all threads, and its exact index."""

import faiss
from contest import Array, Call, Case, Entry, peer
from neighbors import squared_distances_in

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


@peer("faiss", "nearest")
def exact(c: Case) -> Entry:
    x, k = c["x"].numpy(), int(c["k"])
    index = faiss.IndexFlatL2(x.shape[1])
    index.add(x)
    return Entry(
        lambda: index.search(x, k + 1)[1], lambda t: squared_distances_in(c, t)
    )
