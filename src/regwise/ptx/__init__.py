"""PTX: reading it, printing it, and what its instructions do to registers and control."""
