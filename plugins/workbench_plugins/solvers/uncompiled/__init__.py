"""One fit of any loss and penalty, in NumPy, from their own formulas. A column is a block of size one."""
