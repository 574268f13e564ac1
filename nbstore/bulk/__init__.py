"""Many documents at once: paths go to workers, and their results to one writer or scorer."""
