"""Usage: crash_writer.py DATABASE. Exits in mid-transaction, after spilling changes to disk."""

import os
import sqlite3
import sys

if __name__ == "__main__":
    connection = sqlite3.connect(sys.argv[1])
    connection.execute("PRAGMA cache_size=1")
    connection.execute("DELETE FROM trials")
    connection.execute("DELETE FROM pictures")
    os._exit(9)
