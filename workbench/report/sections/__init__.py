"""The sections of a study's report. Each module has ``sections(context) -> list[Section]``."""
