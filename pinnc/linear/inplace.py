"""BLAS and LAPACK in place, on parts of larger matrices, and without Python's lock.

SciPy's Python wrappers copy a part and hold the lock, so these call the routines that it exports for Cython.
Every matrix is of float64, with its columns or its rows in one piece. A triangle is an upper one, stored by columns.
"""

import ctypes
import functools
from collections.abc import Callable

import numpy as np
from scipy.linalg import cython_blas, cython_lapack

# BLAS divides by a triangle at half the rate of its products, so a large one is taken by halves.
WIDEST_DIVISION, LEAST_HALVED = 80, 30_000  # rows; entries

_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@functools.cache
def _routine(name: str) -> Callable[..., None]:
    capsule = (cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__)[name]
    return ctypes.CFUNCTYPE(None)(_address(capsule, _name(capsule)))


@functools.lru_cache(maxsize=2**14)
def _integer(value: int) -> object:
    return ctypes.byref(ctypes.c_int(value))


_real = {value: ctypes.byref(ctypes.c_double(value)) for value in (-1.0, 1.0)}


def _by_rows(matrix: np.ndarray) -> bool:
    return matrix.strides[0] != 8 and len(matrix) > 1


def _stored(matrix: np.ndarray) -> tuple[object, object]:
    """Its address, and the distance between its columns."""
    assert matrix.dtype == float and not _by_rows(matrix)
    return ctypes.c_void_p(matrix.ctypes.data), _integer(max(matrix.strides[1] // 8, len(matrix), 1))


def _factor(matrix: np.ndarray) -> tuple[bytes, tuple[object, object]]:
    return (b"T", _stored(matrix.T)) if _by_rows(matrix) else (b"N", _stored(matrix))


def add_product(out: np.ndarray, left: np.ndarray, right: np.ndarray, sign: float = 1.0) -> None:
    """`out += sign * left @ right`"""
    if _by_rows(out):
        out, left, right = out.T, right.T, left.T
    (rows, columns), inner, (first, a), (second, b) = out.shape, len(right), _factor(left), _factor(right)
    assert left.shape == (rows, inner) and right.shape[1] == columns
    shape = _integer(rows), _integer(columns), _integer(inner)
    _routine("dgemm")(first, second, *shape, _real[sign], *a, *b, _real[1.0], *_stored(out))


def add_square(triangle: np.ndarray, matrix: np.ndarray, sign: float = 1.0) -> None:
    """`triangle += sign * matrix.T @ matrix`"""
    (inner, size), (turned, a) = matrix.shape, _factor(matrix.T)
    assert triangle.shape == (size, size)
    _routine("dsyrk")(b"U", turned, _integer(size), _integer(inner), _real[sign], *a, _real[1.0], *_stored(triangle))


def divide(triangle: np.ndarray, right: np.ndarray, transposed: bool = False) -> None:
    """`right` becomes the solution of `triangle @ x = right`, or of `triangle.T @ x = right`."""
    assert triangle.shape == (len(right), len(right))
    if len(right) > WIDEST_DIVISION and right.size > LEAST_HALVED:
        top, bottom, corner = slice(half := len(right) // 16 * 8), slice(half, None), triangle[:half, half:]
        first, second = (top, bottom) if transposed else (bottom, top)
        divide(triangle[first, first], right[first], transposed)
        add_product(right[second], corner.T if transposed else corner, right[first], -1.0)
        divide(triangle[second, second], right[second], transposed)
        return
    side, right, transposed = (b"R", right.T, not transposed) if _by_rows(right) else (b"L", right, transposed)
    kind = side, b"U", b"T" if transposed else b"N", b"N"
    _routine("dtrsm")(*kind, *map(_integer, right.shape), _real[1.0], *_stored(triangle), *_stored(right))


def invert(triangle: np.ndarray) -> None:
    _routine("dtrtri")(b"U", b"N", _integer(len(triangle)), *_stored(triangle), ctypes.byref(ctypes.c_int()))


def root(triangle: np.ndarray) -> bool:
    """Makes it its Cholesky factor, and tells whether it has one."""
    failed = ctypes.c_int()
    _routine("dpotrf")(b"U", _integer(len(triangle)), *_stored(triangle), ctypes.byref(failed))
    return not failed.value and bool(np.isfinite(triangle[-1, -1]))


def absorb(triangle: np.ndarray, rows: np.ndarray, at_once: int, sloped: int = 0) -> np.ndarray:
    """QR of a triangle above more rows, whose last `sloped` are a triangle too. The rows become the reflectors.

    The result holds the factors that apply so many of those `at_once`.
    """
    assert triangle.shape == (rows.shape[1], rows.shape[1])
    factors, work = np.empty((2, len(triangle), min(at_once, len(triangle)))).transpose(0, 2, 1)
    shape = map(_integer, (*rows.shape, sloped, len(factors)))
    matrices = *_stored(triangle), *_stored(rows), *_stored(factors), _stored(work)[0]
    _routine("dtpqrt")(*shape, *matrices, ctypes.byref(ctypes.c_int()))
    return factors


def reflect(reflectors: np.ndarray, factors: np.ndarray, top: np.ndarray, rows: np.ndarray, sloped: int = 0) -> None:
    """Does what `absorb` did to further columns of the triangle's rows, and of the rows below."""
    assert reflectors.shape == (len(rows), len(top)) and top.shape[1] == rows.shape[1]
    work = np.empty((rows.shape[1], len(factors))).T
    shape = map(_integer, (*rows.shape, len(top), sloped, len(factors)))
    matrices = *_stored(reflectors), *_stored(factors), *_stored(top), *_stored(rows), _stored(work)[0]
    _routine("dtpmqrt")(b"L", b"T", *shape, *matrices, ctypes.byref(ctypes.c_int()))
