"""From a kernel and a plan to a cubin. `tune`, `apply` and the launcher all come this way."""
