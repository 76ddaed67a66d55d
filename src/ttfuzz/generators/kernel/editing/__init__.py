"""What generation, mutation and reduction all need to edit a kernel and keep it whole."""
