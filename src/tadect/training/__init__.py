"""One loop for every model, and the tasks that it runs."""
