"""From a contributor's outputs to a record in the repository."""
