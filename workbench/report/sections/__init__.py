"""The host's own sections. Each module has ``sections(context) -> list[PageSection]``."""
