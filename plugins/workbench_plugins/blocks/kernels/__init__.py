"""Compiled code that only fits with blocks load."""
