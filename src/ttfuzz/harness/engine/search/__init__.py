"""Which programs a run tries, and the job that tries them."""
