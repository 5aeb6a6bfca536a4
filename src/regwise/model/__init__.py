"""The records that the other packages pass around, and their versioned file formats."""
