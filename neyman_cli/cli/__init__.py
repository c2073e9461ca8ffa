"""The `neyman` command: flags, printing and exit codes."""
