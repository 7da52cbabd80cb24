"""The advisors, a module for each subject. `advise.py` lists them."""
