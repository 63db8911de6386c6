"""MKL's sparse product, called directly, so that it can tune its format beforehand."""

import ctypes
import sys
import weakref
from pathlib import Path

from contest import Array, Call, Case, peer

mkl = ctypes.CDLL(str(Path(sys.prefix, "lib", "libmkl_rt.so")))
version = (ctypes.c_int * 16)()  # room for an MKLVersion: major, minor, update and more
mkl.MKL_Get_Version(version)
VERSION = f"MKL {version[0]}.{version[2]}"

# The values of mkl_spblas.h
FROM_ZERO, AS_IS, GENERAL, AGGRESSIVE = 0, 10, 20, 81


class Description(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int) for name in ("type", "mode", "diag"))


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"MKL gives the status {status}")


def address(array: Array) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


@peer("MKL", "spmv")
def product(c: Case) -> Call:
    a, x, out = c.merged_matrix(), c["x"].double().numpy(), c.output().double().numpy()
    handle, general, many_calls = ctypes.c_void_p(), Description(GENERAL), 1_000_000
    parts = map(address, (a.indptr, a.indptr[1:], a.indices, a.data))
    create = mkl.mkl_sparse_d_create_csr
    check(create(ctypes.byref(handle), FROM_ZERO, *a.shape, *parts))
    check(mkl.mkl_sparse_set_mv_hint(handle, AS_IS, general, many_calls))
    check(mkl.mkl_sparse_set_memory_hint(handle, AGGRESSIVE))
    check(mkl.mkl_sparse_optimize(handle))
    one, zero = ctypes.c_double(1), ctypes.c_double(0)
    arguments = AS_IS, one, handle, general, address(x), zero, address(out)

    def call(_alive: object = (a, x)) -> Array:  # MKL holds only their addresses
        check(mkl.mkl_sparse_d_mv(*arguments))
        return out

    weakref.finalize(call, mkl.mkl_sparse_destroy, handle)
    return call
