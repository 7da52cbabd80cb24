"""The matcher of rules over kernels, which needs no host ops."""
