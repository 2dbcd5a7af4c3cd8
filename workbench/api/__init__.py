"""What users call from Python. ``workbench/__init__.pyi`` lists the public names."""
