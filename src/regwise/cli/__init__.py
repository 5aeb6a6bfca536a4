"""The `regwise` command: one file for each subcommand, each a thin shell over a public function."""
