"""What differs between operating systems, shells and terminals."""
