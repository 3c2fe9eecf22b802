"""A web page on a run or an eval, and its exports. Viewing writes nothing in the run."""
