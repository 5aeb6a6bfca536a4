"""Getting a plan into the user's build: as a patch to their source, or inside nvcc."""
