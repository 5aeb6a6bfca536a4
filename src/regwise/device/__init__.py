"""What touches the GPU: the recorder inside the user's program, and the worker that replays."""
