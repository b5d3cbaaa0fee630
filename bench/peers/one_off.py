"""Fills and checks a buffer, as one_off.ts does with the toolkit."""

import sys

import cupy

buffer = cupy.full(int(sys.argv[1]), 0x42, dtype=cupy.uint8)
print("right" if (buffer == 0x42).all() else "wrong")
