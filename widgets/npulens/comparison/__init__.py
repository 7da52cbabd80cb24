"""What changed between two runs of a model, per step, and whether that is more than noise."""
