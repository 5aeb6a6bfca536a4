"""One rule a file, named after the code of its findings."""
