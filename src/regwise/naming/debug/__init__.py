"""What the debug twin's DWARF says of its variables.

`dwarf` decodes the entries, `layouts` turns a type into members and elements, and `scopes` gives
each variable its function, its inlined calls and its storage.
"""
