"""Compiled code that only fits with blocks load.

A zero is sometimes written ``count - count``. For a literal, numba would compile each subroutine once more.
"""
