"""Turns tables and text into CSV, Markdown, LaTeX or HTML, for the workflow and `tadect score`."""
