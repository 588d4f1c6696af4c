"""The workers. They run on Python 3.6, and import nothing of ours from outside this folder."""
