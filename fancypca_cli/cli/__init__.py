"""The command line: options, messages and exit codes. It holds no logic of its own."""
