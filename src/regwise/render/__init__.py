"""Reports as text for a terminal or as JSON. Nothing is computed here."""
