"""Model formulas, such as ``log(price) ~ . + cr(age, df=4) + dose:sex``.

formulaic expands a formula into terms (``syntax``), but evaluates nothing, since it would run any Python.
Each call in a term is checked and turned into data (``calls``): an ``expressions`` tree, or one of the
``bases`` with its knots. ``contrasts`` chooses the columns of each of the ``terms``, and ``formula`` ties all
this to a table. A saved model needs only ``expressions``, ``bases`` and ``terms``.
"""
