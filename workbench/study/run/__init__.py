"""Executing a plan: handing out work, checking it and storing it."""
