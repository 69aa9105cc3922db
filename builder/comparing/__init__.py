"""Results that are not submitted, held against a board in a clone or on its site."""
