"""The products of oneDNN and OpenBLAS. PyTorch's is MKL's, which is slow on AMD."""

import ctypes
import sys
from functools import partial
from pathlib import Path

import torch
from contest import Call, Case, peer
from torch import Tensor

dnnl, openblas = (
    ctypes.CDLL(str(Path(sys.prefix, "lib", name)))
    for name in ("libdnnl.so", "libopenblas.so.0")
)
dnnl.dnnl_version.restype = ctypes.POINTER(ctypes.c_int)
openblas.openblas_get_config.restype = ctypes.c_char_p
VERSION = "oneDNN {}.{}.{}; ".format(*dnnl.dnnl_version()[:3]) + " ".join(
    openblas.openblas_get_config().decode().split()[:2]
)

BY_ROWS, AS_IS, TRANSPOSED = 101, 111, 112  # the values of cblas.h


def transposed(c: Case) -> list[bool]:
    return [name not in c.inputs for name in "ab"]


def operands(c: Case, out: Tensor, integer: type) -> list[object]:
    """Returns what both libraries take after the transposes."""
    a, b = c.factor("a"), c.factor("b")
    left, right, result = (
        [ctypes.c_void_p(m.data_ptr()), integer(max(m.stride()))] for m in (a, b, out)
    )
    extents = map(integer, (*out.shape, len(b)))
    return [*extents, ctypes.c_float(1), *left, *right, ctypes.c_float(0), *result]


@peer("oneDNN", "gemm")
def by_onednn(c: Case) -> Call:
    out = c.output()
    flags = [ctypes.c_char(b"T" if t else b"N") for t in transposed(c)]
    multiply = partial(dnnl.dnnl_sgemm, *flags, *operands(c, out, ctypes.c_int64))

    def call() -> Tensor:
        if status := multiply():
            raise RuntimeError(f"oneDNN gives the status {status}")
        return out

    return call


@peer("oneDNN (linear)", "gemm")
def by_onednn_layer(c: Case) -> Call:
    """Runs the matmul primitive, which has kernels of its own."""
    linear = torch.ops.mkldnn._linear_pointwise
    return partial(linear, c.factor("a"), c.factor("b").T, None, "none", [], "")


@peer("OpenBLAS", "gemm")
def by_openblas(c: Case) -> Call:
    out = c.output()
    flags = [TRANSPOSED if t else AS_IS for t in transposed(c)]
    arguments = BY_ROWS, *flags, *operands(c, out, ctypes.c_int)

    def call() -> Tensor:
        openblas.cblas_sgemm(*arguments)
        return out

    return call
