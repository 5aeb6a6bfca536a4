"""One pass a file, each opening with what it does to a few lines of PTX. `table` orders them."""
