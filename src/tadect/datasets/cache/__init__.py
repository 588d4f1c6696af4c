"""Images decoded once, at the size that a model reads, in a few large files.

A shard is three files. `.pixels` holds 8-bit images end to end, and only ever grows. `.contents`
says where each lies. The receipt says the same of the images that are wanted now, or why one can't
be had. Only the receipt is a rule's output: Snakemake deletes outputs before it reruns a job, and
the originals may be gone by then.
"""
