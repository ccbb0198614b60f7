"""The `corpusmill` command. One file to a subcommand, each with `configure(parser)` and `run(arguments)`."""
