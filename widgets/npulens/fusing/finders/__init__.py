"""Each finder proposes replacements for the blocks around one kind of op.

Finders read data flow loosely. Running both forms is what tells a block from a look-alike.
"""
