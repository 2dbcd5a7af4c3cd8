"""The built-in components. They reach the host through entry points, as any other plugin does."""
