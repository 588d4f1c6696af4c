"""One reader per dataset, the splits, image loading, and phantoms in the released layouts."""
