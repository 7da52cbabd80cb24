"""The roofline."""
