"""The one set of Numba options.

Kernels are serial and release the GIL, and ``Workers`` runs them on threads: Numba's own thread
layers break under forks and nested pools.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import config, types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from medoidal._kernels.disk_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


class _Kernel(CPUDispatcher):
    """Compiled even under ``NUMBA_DISABLE_JIT``, since LLVM IR cannot run as Python.

    The user's own functions still follow that setting.
    """

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        try:
            return super().__call__(*arguments, **named)
        except SystemError as error:
            # Numba wraps a Ctrl-C that arrives during a call, once for each array that it returns.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            if isinstance(cause, KeyboardInterrupt):
                raise cause from None
            raise

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile a kernel once more for each constant that another one passes to it.
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock:
            disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
            try:
                return super().compile(signature)
            finally:
                config.DISABLE_JIT = disabled


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk where a folder can be written."""
    # Full fastmath would remove the checks for NaN, which marks a missing value.
    options = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    compiled = _Kernel(
        function, targetoptions={"nopython": True, "no_cfunc_wrapper": True, **options}
    )
    with suppress(RuntimeError, OSError):  # no folder can be written, or there is no source
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)
