"""Opening the SQL database of a tuner or tracker, without changing it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ray_warmstart.store.folder import shown

URL = re.compile(r"(sqlite|mysql|mariadb|postgres(ql)?|mssql|oracle)[+\w]*://")
SQLITE_START = b"SQLite format 3\0"


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Names the extra that has a missing library."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This import needs {error.name}. Run `pip install 'ray-warmstart[{extra}]'`."
        ) from None


class Database:
    """Given by a SQLAlchemy URL, or by the path of a SQLite file, which is opened read-only.

    Attributes:
        options: For `sqlalchemy.create_engine`, beside `url`.
    """

    def __init__(self, location: str) -> None:
        with needing("optuna,mlflow"):
            import sqlalchemy

        self.name, self.url = shown(location), location
        self.options: dict[str, Any] = {"poolclass": sqlalchemy.NullPool}
        with self.explaining():
            if not URL.match(location):
                self._use_file(location)
            elif location.startswith("sqlite"):
                url = sqlalchemy.make_url(location)
                is_uri = url.query.get("uri") == "true"
                self._use_file((url.database or "").removeprefix("file:" * is_uri))
            self._engine = sqlalchemy.create_engine(self.url, **self.options)
            self.tables = {*sqlalchemy.inspect(self._engine).get_table_names()}

    def rows(self, query: Any) -> list[Any]:
        with self.explaining(), self._engine.connect() as connection:
            return [*connection.execute(query)]

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turns the errors of SQLAlchemy and its drivers into ones that name the database."""
        from sqlalchemy.exc import SQLAlchemyError

        try:
            yield
        except ModuleNotFoundError as error:
            raise ImportError(f"{self.name} needs the driver {error.name}. Install it.") from None
        except SQLAlchemyError as error:
            cause = str(getattr(error, "orig", error)).strip().rstrip(".")
            raise OSError(f"The database {self.name} cannot be read: {cause}.") from None

    def _use_file(self, name: str) -> None:
        import sqlite3

        if not (path := Path(name).expanduser().resolve()).is_file():
            raise FileNotFoundError(
                f"There is no database at {path}. In a URL, a relative path follows sqlite:/// "
                "and an absolute one has four slashes."
            )
        self.url = "sqlite://"
        self.options["creator"] = lambda: sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)
