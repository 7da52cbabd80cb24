"""Models of three CANN compiler passes, as pure functions of a graph."""
