"""The outcome of `check` as code hosts want it: annotations, Markdown and SARIF."""
