"""The files of SOURCE: their paths, listing them, and reading them within the limits."""
