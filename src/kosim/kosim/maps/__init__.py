"""Map folders: building them from imagery, and reading them."""
