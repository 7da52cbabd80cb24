"""The reduce explainer."""
