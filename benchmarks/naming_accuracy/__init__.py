"""How often `regwise explain` gives a spilled value its right name."""
