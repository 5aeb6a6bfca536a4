"""Real kernels, generated from installed packages into regwise's cache.

    python -m benchmarks.corpus [NAME ...]                        generate, and say where
    python -m benchmarks.corpus.round_trip [NAME | FILE.ptx ...]  check the parser and printer

Each source is one module with `generate(folder) -> Entry`, and one line in `sources.py`.
`programs/` holds what those modules compile, or run in another package's virtualenv.
"""
