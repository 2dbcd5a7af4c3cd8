"""Pages, tables and charts. They read results and fit nothing."""
