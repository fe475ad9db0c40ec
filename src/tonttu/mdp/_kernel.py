"""How this package's kernels are compiled, and the arrays that they take."""

import numpy as np
from numpy.typing import NDArray

from tonttu.core.kernels import Compiler

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Integers = NDArray[np.intp]
Indices = NDArray[np.uint32]  # Unsigned, which spares Numba a test for negative indices.

ONE = np.uint32(1)  # Adding a plain 1 would make an index signed.

# A fused multiply and add rounds once, so the error bounds still hold.
kernel = Compiler(fastmath={"contract"}, no_rewrites=True)
inlined = Compiler(fastmath={"contract"}, no_rewrites=True, forceinline=True)
