"""Functions that are compiled once, and that kernels call by a symbol, as C calls a library.

numba would copy a function into each of its callers, and optimise it again in every one.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import llvmlite.binding
import numba
from numba.core import cgutils

from iblgrid._compiled.cache import LINKS, symbol_for
from iblgrid._compiled.jit import addressed
from iblgrid._compiled.vectors import Definition, defined_by


def shared[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call a large function. Called from Python, it stays plain Python."""

    def definition(*kinds: Any) -> Definition:
        kinds = tuple(map(numba.types.unliteral, kinds))
        symbol, result = symbol_for(function, kinds), link(function, kinds).signature.return_type

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            layout = context.call_conv.get_function_type(result, signature.args)
            callee = cgutils.get_or_insert_function(builder.module, layout, symbol)
            return call_into(context, builder, callee, signature, arguments)

        return result, emit

    return defined_by(definition)(function)


@cache
def link(function: Any, kinds: tuple[Any, ...]) -> Any:
    """Compile or load a function for arguments of these types, and define its symbol."""
    compiled = addressed(function)
    symbol = symbol_for(function, kinds)
    llvmlite.binding.add_symbol(symbol, address_of(compiled, kinds))
    LINKS[symbol] = partial(link, function, kinds)
    return compiled.overloads[kinds]


def address_of(compiled: Any, kinds: tuple[Any, ...]) -> int:
    """Where a numba function's code for arguments of these types begins."""
    compiled.compile(kinds)
    version = compiled.overloads[kinds]
    return version.library.get_pointer_to_function(version.fndesc.llvm_func_name)


def call_into(context: Any, builder: Any, callee: Any, signature: Any, arguments: Any) -> Any:
    """Emit a call of compiled code, whose exceptions go on up."""
    status, result = context.call_conv.call_function(
        builder, callee, signature.return_type, signature.args, arguments
    )
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return result
