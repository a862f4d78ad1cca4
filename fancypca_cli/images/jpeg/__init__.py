"""JPEG copies, made by editing the compressed bits. Start with `splice`."""
