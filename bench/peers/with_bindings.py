"""The cuda.bindings peer. Its timed calls go unchecked where the result proves them."""

import ctypes
import functools
from collections.abc import Callable
from typing import TypeVar

from cuda.bindings import driver as cu
from cuda.bindings import nvrtc

from serve import ADD_SOURCE, BATCH, VALUE, median, once, serve

T = TypeVar("T")


def ok(result: tuple[int, T] | tuple[int]) -> T:
    assert result[0] == 0, result[0]
    return result[-1]


ok(cu.cuInit(0))
device = ok(cu.cuDeviceGet(0))
context = ok(cu.cuDevicePrimaryCtxRetain(device))
ok(cu.cuCtxSetCurrent(context))
stream = ok(cu.cuStreamCreate(0))
word = ok(cu.cuMemAlloc(8))


def settle() -> None:
    ok(cu.cuStreamSynchronize(stream))


def read_word() -> int:
    value = ctypes.c_uint64()
    ok(cu.cuMemcpyDtoH(ctypes.addressof(value), word, 8))
    return value.value


@functools.cache
def add_kernel() -> cu.CUfunction:
    program = ok(nvrtc.nvrtcCreateProgram(ADD_SOURCE.encode(), b"add.cu", 0, [], []))
    ok(nvrtc.nvrtcCompileProgram(program, 0, []))
    ptx = b" " * ok(nvrtc.nvrtcGetPTXSize(program))
    ok(nvrtc.nvrtcGetPTX(program, ptx))
    return ok(cu.cuModuleGetFunction(ok(cu.cuModuleLoadData(ptx)), b"add"))


def memset_params(address: int, width: int) -> cu.CUDA_MEMSET_NODE_PARAMS:
    params = cu.CUDA_MEMSET_NODE_PARAMS()
    params.dst, params.value, params.width = address, VALUE, width
    params.elementSize = params.height = 1
    return params


def memset(batches: int) -> float:
    ok(cu.cuMemsetD8(word, 0, 8))
    call = cu.cuMemsetD8Async

    def batch() -> None:
        for _ in range(BATCH):
            call(word, VALUE, 8, stream)

    seconds = median(batches, batch, settle)
    assert read_word() == VALUE * 0x0101010101010101
    return seconds / BATCH


def launch(batches: int) -> float:
    ok(cu.cuMemsetD8(word, 0, 8))
    values = (ctypes.c_uint64(int(word)), ctypes.c_uint32(1), ctypes.c_uint64(1))
    pointers = (ctypes.c_void_p * 3)(*map(ctypes.addressof, values))
    call, add, arguments = cu.cuLaunchKernel, add_kernel(), ctypes.addressof(pointers)

    def batch() -> None:
        for _ in range(BATCH):
            call(add, 1, 1, 1, 1, 1, 1, 0, stream, arguments, 0)

    seconds = median(batches, batch, settle)
    assert read_word() == batches * BATCH
    return seconds / BATCH


def enable(batches: int, size: int = 8192) -> float:
    graph = ok(cu.cuGraphCreate(0))
    params = memset_params(int(ok(cu.cuMemAlloc(size))), size)
    node = ok(cu.cuGraphAddMemsetNode(graph, None, 0, params, context))
    executable = ok(cu.cuGraphInstantiate(graph, 0))
    call, states = cu.cuGraphNodeSetEnabled, [1, 0] * (BATCH // 2)

    def batch() -> None:
        for state in states:
            call(executable, node, state)

    seconds = median(batches, batch, settle)
    assert not ok(cu.cuGraphNodeGetEnabled(executable, node))
    ok(cu.cuGraphExecDestroy(executable))
    ok(cu.cuGraphDestroy(graph))
    return seconds / BATCH


def enable_small(batches: int) -> float:
    return enable(batches, 8)


def life(build: Callable[[cu.CUgraph], None]) -> float:
    def work() -> None:
        graph = ok(cu.cuGraphCreate(0))
        build(graph)
        ok(cu.cuGraphExecDestroy(ok(cu.cuGraphInstantiate(graph, 0))))
        ok(cu.cuGraphDestroy(graph))

    return once(work)


def empty_nodes(nodes: int) -> float:
    def build(graph: cu.CUgraph) -> None:
        for _ in range(nodes):
            ok(cu.cuGraphAddEmptyNode(graph, None, 0))

    return life(build)


def memset_nodes(nodes: int) -> float:
    base = int(ok(cu.cuMemAlloc(nodes)))
    params = memset_params(base, 1)

    def build(graph: cu.CUgraph) -> None:
        for address in range(base, base + nodes):
            params.dst = address
            ok(cu.cuGraphAddMemsetNode(graph, None, 0, params, context))

    seconds = life(build)
    ok(cu.cuMemFree(base))
    return seconds


serve(memset, launch, enable, enable_small, empty_nodes, memset_nodes)
