"""The environment of the processes that fit: workers, and the programs that they start."""

ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "BLIS_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "NUMEXPR_NUM_THREADS": "1",
}
SCRATCH = "WORKBENCH_SCRATCH"
"""In a worker, this variable names a folder that is removed when the worker ends, even if it is killed."""
