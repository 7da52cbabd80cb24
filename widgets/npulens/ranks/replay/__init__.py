"""The ranks' reduced graphs joined at their collectives: one path and one replay for a job."""
