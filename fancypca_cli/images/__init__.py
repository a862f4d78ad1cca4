"""Bytes to pixels to bytes. Nothing here knows of folders or datasets."""
