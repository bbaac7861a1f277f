"""The processor that kernels are compiled for."""

import functools
import os
from typing import Any, NamedTuple

from llvmlite import binding as llvm

_WITH_AVX2 = "x86-64-v3"
_ITS_FEATURES = ("avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "popcnt", "sse4.2")


class Target(NamedTuple):
    triple: str
    cpu: str
    """A level of the instruction set and not a model, so that one cache serves machines of many kinds."""
    checks_bounds: bool

    @property
    def has_avx2(self) -> bool:
        return self.cpu == _WITH_AVX2

    def machine(self) -> Any:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        relocation = "static" if self.triple.startswith("x86") else "default"
        return llvm.Target.from_triple(self.triple).create_target_machine(self.cpu, opt=3, reloc=relocation, jit=True)


@functools.cache
def this_target() -> Target:
    """Describe this machine. NUMBA_CPU_NAME=generic and NUMBA_BOUNDSCHECK=1 work as they do in Numba."""
    triple = llvm.get_process_triple()
    features = llvm.get_host_cpu_features() if triple.startswith("x86_64") else {}
    has_avx2 = all(map(features.get, _ITS_FEATURES)) and os.environ.get("NUMBA_CPU_NAME") != "generic"
    return Target(triple, _WITH_AVX2 if has_avx2 else "generic", os.environ.get("NUMBA_BOUNDSCHECK") == "1")
