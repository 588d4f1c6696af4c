"""Stanford CoreNLP, which turns the parser's trees into dependency graphs for both tools."""

# mypy: disable-error-code="import-not-found"

import os
import sys
from functools import partial
from pathlib import Path


def use_installed_corenlp(jar: str) -> None:
    """Make both tools use the installed jar, which they would otherwise download."""
    import StanfordDependencies

    StanfordDependencies.get_instance = partial(
        StanfordDependencies.get_instance, jar_filename=jar, download_if_missing=False
    )
    # The environment was never activated, so nothing points to the Java that it may hold.
    bin_dir = Path(sys.prefix) / "bin"
    if (bin_dir / "java").exists():
        os.environ["JAVA_HOME"] = sys.prefix
        os.environ["PATH"] = os.pathsep.join([str(bin_dir), os.environ.get("PATH", os.defpath)])
