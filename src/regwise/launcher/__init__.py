"""`regwise-launch nvcc …`: a compiler launcher that applies the plans of regwise.toml."""
