"""What the passes ask about a kernel. Nothing here changes one."""
