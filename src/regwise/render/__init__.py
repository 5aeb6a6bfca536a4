"""The records of `model`, for people and for programs. Nothing is computed here.

`terminal`, `html` and `ci` are the forms for people, and `words` the phrases that they share.
`json` and `scan_data` are those for programs. `notebook` shows the terminal's form in Jupyter, and
`help` has the longer text on each finding.

Names, paths and source are the user's, and every form keeps them text: see `console`, `html.page`
and the escapes in `ci` and `scan_data`.
"""
