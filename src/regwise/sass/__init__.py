"""Machine code as nvdisasm lists it: what it reads and writes, where it goes, what is live."""
