"""Pages and notebooks that stay interactive with no kernel and no network."""
