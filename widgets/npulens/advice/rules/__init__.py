"""The language of rules, and the built-in ones."""
