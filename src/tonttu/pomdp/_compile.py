"""How this package's kernels are compiled. Sums may be reordered, but infinities still hold."""

from typing import Any

from numba.core import codegen, compiler

from tonttu.core.kernels import Compiler

_REORDERED = {"reassoc", "contract"}


class _Unfinished(codegen.JITCodeLibrary):
    """A part's code, which is kept for its callers to link and is not made into machine code."""

    def _optimize_final_module(self: Any) -> None:
        self._shared_module = self._final_module.clone()
        for function in self._final_module.functions:
            if not function.is_declaration:
                if function.linkage.name == "external":
                    self._shared_module.get_function(function.name).linkage = "linkonce_odr"
                function.linkage = "available_externally"


class _PartCompiler(compiler.Compiler):
    """Numba would optimise each part with all that it calls, again at every level of calls.

    Leaving that to the kernel saves a third of the time to compile the search.
    """

    def compile_extra(self: Any, func: Any) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), func.__qualname__)  # type: ignore[no-untyped-call]
        return super().compile_extra(func)  # type: ignore[no-untyped-call]


kernel = Compiler(fastmath=_REORDERED)
part = Compiler(  # Only kernels may call these.
    fastmath=_REORDERED,
    cache=False,
    nogil=False,
    no_cpython_wrapper=True,
    pipeline_class=_PartCompiler,
)
