"""Reports as single pages that need no network.

`page` renders a template of `templates/`, with the styles and scripts of `static/` inside it.
`explain`, `diff` and `tuning` say what each page gets. The scripts of a page are joined into one
module, so they share their top-level names; `static/explain.js` is where the largest one starts.
"""
