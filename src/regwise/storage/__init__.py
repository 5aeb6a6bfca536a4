"""Files that regwise writes: atomically, and in a cache when they can be made again."""
