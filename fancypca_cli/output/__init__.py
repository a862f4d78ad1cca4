"""The output folder: safe writes, and the record of what was written."""
