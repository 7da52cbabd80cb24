"""`nl.fuse`: finds fusable blocks in a model, tests their replacements and writes a patch."""
