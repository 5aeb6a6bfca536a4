"""Whether this machine has what regwise needs, and how to mend what it lacks."""
