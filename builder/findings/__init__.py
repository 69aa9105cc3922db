"""What the rows of a board show together. docs/findings.md defines each finding.

To add one, write a module with a subclass of `ItemFinding`, and list it in `registry`.
"""
