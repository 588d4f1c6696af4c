"""What the Snakefile asks of the config: the jobs, their files, their requests and their cost."""
