"""What `tadect check` tries. A check raises InputError for a problem, and logs a warning."""
