"""What each GPU architecture can hold, the occupancy that follows, and the GPUs in this machine."""
