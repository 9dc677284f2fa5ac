"""A file for each subcommand. Each imports the engine only once it runs."""
