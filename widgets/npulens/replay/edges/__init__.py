"""Finds what each thread and stream waited for. Every module gives rows of `links.LINKS`."""
