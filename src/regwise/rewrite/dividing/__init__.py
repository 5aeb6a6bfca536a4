"""The branch-free copies that `divide` makes, and its guess at which way each branch goes."""
