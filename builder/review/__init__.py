"""The check of a pull request, and its report."""
