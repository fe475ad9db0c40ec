"""How this package's kernels are compiled. Sums may be reordered, but infinities still hold."""

from tonttu.core.kernels import Compiler

_REORDERED = {"reassoc", "contract"}

kernel = Compiler(fastmath=_REORDERED)
# Only kernels may call these.
part = Compiler(fastmath=_REORDERED, cache=False, nogil=False, no_cpython_wrapper=True)
