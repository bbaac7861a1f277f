"""The program that compiles kernels. It answers each pickled request on stdin with a pickled reply on stdout."""

import importlib
import os
import pickle
import select
import sys
from io import BufferedReader
from typing import cast

from llvmlite import binding as llvm

from pretrain_ops._compat.numba_compiler import ENTRY, translate
from pretrain_ops.kernels.calling import Kernel
from pretrain_ops.kernels.machine_code import MachineCode, Request

_IDLE_SECONDS = 15
"""After this long without a request it exits, to give its memory back."""


def compile_kernel(request: Request) -> MachineCode:
    kernel: Kernel = getattr(importlib.import_module(request.module), request.name)
    if kernel.source_hash != request.source_hash:
        raise RuntimeError(f"The code of {request.module} has changed since this run began. Run the command again.")
    (entry, *others), results, is_tuple = translate(kernel, kernel.parameters, request.target.has_avx2)
    module = llvm.parse_assembly(entry)
    for text in others:
        module.link_in(llvm.parse_assembly(text))
    for each in (*module.functions, *module.global_variables):
        if not each.is_declaration and each.name != ENTRY:
            each.linkage = "internal"
    module.verify()
    machine = request.target.machine()
    # Level 3 copies a loop for each condition in it, which can triple a kernel's size and its compile time.
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    passes.getModulePassManager().run(module, passes)
    _refuse_runtime_calls(request.name, module)
    return MachineCode(machine.emit_object(module), ENTRY, results, is_tuple)


def _refuse_runtime_calls(name: str, module: llvm.ModuleRef) -> None:
    """The process that runs the code has no Numba, and LLVM would abort it for a missing symbol."""
    names = [each.name for each in (*module.functions, *module.global_variables) if each.is_declaration]
    if needed := [each for each in names if each.lower().startswith(("nrt", "numba", "_zn", "py", "_py"))]:
        raise TypeError(f"{name} calls {needed}. A kernel may not make an array or assign an array to a slice.")


def main() -> None:
    requests = cast(BufferedReader, sys.stdin.buffer)
    while select.select([requests], [], [], _IDLE_SECONDS)[0] and requests.peek():
        pickle.dump(compile_kernel(pickle.load(requests)), sys.stdout.buffer)
        sys.stdout.buffer.flush()
    # Freeing Numba's objects one by one would take most of a second.
    os._exit(0)
