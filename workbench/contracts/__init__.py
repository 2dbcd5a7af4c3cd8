"""What plugins implement, and the values that they pass to one another."""
