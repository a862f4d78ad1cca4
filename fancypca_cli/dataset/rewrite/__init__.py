"""Labels and indexes, read as a layout says and rewritten for the copies."""
