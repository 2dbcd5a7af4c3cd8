"""Anderson's acceleration of a fixed-point iteration."""

import math

import workbench as wb
from workbench_plugins.solvers.kernels.vectors import dot, subtract_row

DEPTH = 12
"""How many earlier steps are remembered before it starts again."""


@wb.subroutine
def accelerate(
    target: wb.FloatArray, step: wb.FloatArray, scale: wb.FloatArray, memory: wb.FloatArray, known: int
) -> int:
    """Move ``target`` to where the remembered steps say that the next one would vanish.

    ``memory`` has the last step and target, then their changes, with the steps' made orthonormal.
    ``known`` is how many of its rows are in use, and the new count is returned.
    Where the target is longer than the step, its rest is a linear function of its start.
    """
    count, known = len(step), known if known < len(memory) else 1
    last, new = memory[0], memory[known]
    for at in range(count):
        scaled = step[at] * scale[at]
        new[0, at], last[0, at] = scaled - last[0, at], scaled
    for at in range(len(target)):
        new[1, at], last[1, at] = target[at] - last[1, at], target[at]
    if known:
        before = dot(new[0, :count], new[0])
        for row in range(1, known):
            overlap = dot(new[0, :count], memory[row, 0])
            subtract_row(new[0, :count], overlap, memory[row, 0])
            subtract_row(new[1, : len(target)], overlap, memory[row, 1])
        after = dot(new[0, :count], new[0])
        if not after > 1e-10 * before:
            return 1
        for at in range(count):
            new[0, at] /= math.sqrt(after)
        for at in range(len(target)):
            new[1, at] /= math.sqrt(after)
    for row in range(1, known + 1):
        subtract_row(target, dot(last[0, :count], memory[row, 0]), memory[row, 1])
    return known + 1
