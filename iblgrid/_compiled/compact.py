"""A compiler for the functions that are inlined into kernels: it optimises them for size.

numba optimises a function on its own, and then again inside each of its callers. Optimising for
speed unrolls loops at every one of those levels, which makes code that is long, slow to compile
and no faster. So only the outermost function is optimised for speed.
"""

from typing import Any

from numba.core.compiler import Compiler
from numba.core.compiler_machinery import register_pass
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering


class CompactLower(Lower):
    def pre_lower(self) -> None:
        super().pre_lower()
        self.builder.function.attributes.add("optsize")


@register_pass(mutates_CFG=True, analysis_only=False)
class CompactLowering(NativeLowering):
    _name = "iblgrid_compact_lowering"
    lowering_class = CompactLower


class CompactCompiler(Compiler):
    """numba's usual passes, with one exchanged. Give it as a function's `pipeline_class`."""

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [
            (CompactLowering if step is NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]
