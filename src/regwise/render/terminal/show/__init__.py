"""The output of `show`: `listing` has the summary and the legend, and `code` all between them."""
