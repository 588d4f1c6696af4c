"""The self-test's file. It is replaced atomically at each change, so a killed test leaves one."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tadect.schema.errors import InputError
from tadect.schema.storage import DamageError, read_json, write_json


class ResultsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._parts: dict[str, Any] = {}
        # Refuse another kind of file now, and not after the first check.
        self._stored_parts()

    def begin(self, part: str, machine: dict[str, Any], checks: Sequence[str]) -> None:
        """Replace a part's earlier results. Those of the other parts stay."""
        self._parts[part] = {
            "started": datetime.now(UTC).isoformat(timespec="seconds"),
            "machine": machine,
            "checks": {name: {"status": "not run"} for name in checks},
        }
        self._save()

    def record(self, part: str, check: str, result: dict[str, Any]) -> None:
        self._parts[part]["checks"][check] = result
        self._save()

    def _save(self) -> None:
        # The file is read again, since another job may be running another part.
        write_json({"parts": self._stored_parts() | self._parts}, self.path, "selftest")

    def _stored_parts(self) -> dict[str, Any]:
        try:
            return read_json(self.path, "selftest")["parts"] if self.path.exists() else {}
        except (DamageError, AttributeError, KeyError) as error:
            raise InputError(
                f"{self.path} is not a self-test's file. Move it away, or name another with --out."
            ) from error
