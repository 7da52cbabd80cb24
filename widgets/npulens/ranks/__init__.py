"""The captures of a job, summarised in parallel and compared across ranks."""
