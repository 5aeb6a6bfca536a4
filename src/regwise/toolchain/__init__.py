"""Finding and running NVIDIA's tools and the C++ compiler, with a cache."""
