"""Files that name many photos, or count them. Each format is a module with a `read` function."""
