"""PostgreSQL connections that tolerate latency, dropped connections and transaction poolers."""

from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.abc import PQGen
from psycopg.pq import TransactionStatus

POOL_SIZE = 15
CONNECT_TIMEOUT_SECONDS = 10
RESPONSE_TIMEOUT_SECONDS = 10
SCHEMA_LOCK_KEY = 0x737572766579  # an arbitrary advisory lock id


class TimeoutConnection(psycopg.Connection[Any]):
    """Closes itself when the server does not respond within RESPONSE_TIMEOUT_SECONDS.

    TCP keepalives are not enough: a proxy can acknowledge packets that it no longer forwards.
    """

    def wait[T](self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        try:
            return super().wait(gen, interval, timeout or RESPONSE_TIMEOUT_SECONDS)
        except psycopg.OperationalError:
            if self.pgconn.transaction_status == TransactionStatus.ACTIVE:
                self.close()  # SQLAlchemy then replaces every pooled connection
            raise


def create_engine(url: sa.URL, read_only: bool) -> sa.Engine:
    """Return an engine for `url`. With `read_only`, each transaction is a read-only snapshot."""
    read_only_options = {"postgresql_readonly": True, "isolation_level": "REPEATABLE READ"}
    return sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_size=POOL_SIZE,
        max_overflow=0,
        pool_pre_ping=True,
        hide_parameters=True,
        # No prepared statements: a transaction pooler moves a client between server connections.
        connect_args={"connect_timeout": CONNECT_TIMEOUT_SECONDS, "prepare_threshold": None},
        execution_options=read_only_options if read_only else {},
    )


def enable_timeouts(engine: sa.Engine) -> None:
    """Bound how long either end of the connections of `engine` waits for the other."""

    @sa.event.listens_for(engine, "do_connect")
    def connect(dialect: object, record: object, args: Any, kwargs: Any) -> TimeoutConnection:
        return TimeoutConnection.connect(*args, **kwargs)

    @sa.event.listens_for(engine, "begin")
    def limit_idle_transaction(connection: sa.Connection) -> None:
        # Releases the locks of a client that has vanished. SET LOCAL is safe behind a pooler.
        if connection.get_execution_options().get("isolation_level") != "AUTOCOMMIT":
            timeout_ms = round(1000 * RESPONSE_TIMEOUT_SECONDS)
            connection.exec_driver_sql(
                f"SET LOCAL idle_in_transaction_session_timeout={timeout_ms}"
            )


def lock_schema(connection: sa.Connection) -> None:
    """Serialize table creation between processes, until the transaction of `connection` ends."""
    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(SCHEMA_LOCK_KEY)))
