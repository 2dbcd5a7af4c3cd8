"""The run folder: its manifest, its pieces, and what they already hold."""
