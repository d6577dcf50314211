"""Format 1 of the database: upgrades it for a writer, and adapts it for a reader."""

import sqlalchemy as sa

from survey.storage.schema import SCHEMA_VERSION, images, raters, schema_version, studies, trials

# The columns that format 2 added. Each has a default that is right for the rows of format 1.
ADDED_COLUMNS = {
    studies: studies.c["closed", "closed_changed"],
    images: images.c["training", "sample", "name"],
    raters: raters.c["payment_id",],
    trials: trials.c["training", "left_sample", "right_sample"],
}
FORMAT1_VALUES = {"closed": "false", "name": "NULL", "payment_id": "NULL"}  # the others are 0


def migrate_format1(connection: sa.Connection) -> None:
    """Upgrade the database to SCHEMA_VERSION, within the transaction of `connection`."""
    for table in studies, raters, trials:
        for column in ADDED_COLUMNS[table]:
            definition = sa.schema.CreateColumn(column).compile(connection)
            connection.exec_driver_sql(f"ALTER TABLE {table.name} ADD COLUMN {definition}")
    # SQLite cannot alter a primary key, so this table is rebuilt.
    connection.exec_driver_sql("ALTER TABLE pictures RENAME TO pictures_format1")
    images.create(connection)
    columns = "study, caption, arm, sha256, png"
    connection.exec_driver_sql(
        f"INSERT INTO pictures ({columns}) SELECT {columns} FROM pictures_format1"
    )
    connection.exec_driver_sql("DROP TABLE pictures_format1")
    connection.execute(schema_version.update().values(version=SCHEMA_VERSION))


def create_format1_views(connection: sa.Connection) -> None:
    """Shadow each table with a temporary view in the current format, for `connection` alone."""
    schema_prefix = "main." if connection.dialect.name == "sqlite" else ""
    for table, columns in ADDED_COLUMNS.items():
        defaults = [f"{FORMAT1_VALUES.get(column.name, 0)} AS {column.name}" for column in columns]
        connection.exec_driver_sql(
            f"CREATE TEMPORARY VIEW {table.name} AS "
            f"SELECT *, {', '.join(defaults)} FROM {schema_prefix}{table.name}"
        )
