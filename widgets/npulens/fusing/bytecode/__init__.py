"""Source for functions that have none, such as those made by `exec` or typed at a prompt."""
