"""What each command prints for people, one file or folder a command.

`page` has the layout that they share, and `tables`, `kernels`, `rows` and `causes` the parts that
more than one of them prints. Output that is piped is never wrapped, so that grep finds it whole.
"""
