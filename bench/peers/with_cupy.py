"""The CuPy peer."""

import cupy
import numpy

from serve import ADD_SOURCE, BATCH, VALUE, holds, median, once, serve

stream = cupy.cuda.Stream()
add = cupy.RawKernel(ADD_SOURCE, "add")


def equal_all(size: int) -> float:
    buffer = cupy.full(size, VALUE, dtype=cupy.uint8)
    return holds(5, lambda: (buffer == VALUE).all())


def download(size: int) -> float:
    buffer = cupy.full(size, VALUE, dtype=cupy.uint8)
    buffer[:1].get()
    copies: list[numpy.ndarray] = []
    seconds = once(lambda: copies.append(buffer.get()))
    assert copies[0][0] == copies[0][-1] == VALUE
    return seconds


def upload(size: int) -> float:
    host = numpy.full(size, VALUE, dtype=numpy.uint8)
    copies: list[cupy.ndarray] = []

    def work() -> None:
        copies.append(cupy.asarray(host))
        cupy.cuda.Stream.null.synchronize()

    seconds = once(work)
    assert copies[0][-1] == VALUE
    return seconds


def allocate(size: int) -> float:
    def batch() -> None:
        for _ in range(BATCH):
            cupy.empty(size, dtype=cupy.uint8)

    with stream:
        return median(50, batch, stream.synchronize) / BATCH


def memset(batches: int) -> float:
    buffer = cupy.zeros(8, dtype=cupy.uint8)
    call, address, queue = cupy.cuda.runtime.memsetAsync, buffer.data.ptr, stream.ptr

    def batch() -> None:
        for _ in range(BATCH):
            call(address, VALUE, 8, queue)

    seconds = median(batches, batch, stream.synchronize)
    assert (buffer.get() == VALUE).all()
    return seconds / BATCH


def launch(batches: int) -> float:
    total = cupy.zeros(1, dtype=cupy.uint64)
    arguments = (total, numpy.uint32(1), numpy.uint64(1))

    def batch() -> None:
        for _ in range(BATCH):
            add((1,), (1,), arguments)

    with stream:
        seconds = median(batches, batch, stream.synchronize)
    assert total.item() == batches * BATCH
    return seconds / BATCH


serve(equal_all, download, upload, allocate, memset, launch)
