"""One module a command. Each imports the library inside `run`, so that `--help` is quick."""
