"""One module per job. These are the Python API, and all that the command line calls."""
