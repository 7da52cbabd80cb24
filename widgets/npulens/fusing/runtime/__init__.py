"""Source that is copied into patches. It is never imported, apart from `install`."""
