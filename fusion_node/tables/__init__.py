"""Tables as people save them, streamed as a header and rows of text.

with read_table(path, expect=["colour"]) as table:
    column = table.find("colour")
    for row in table.rows:
        ...  # table.line is this row's line in the file
"""

from fusion_node.tables.cells import MISSING, key, split_unit
from fusion_node.tables.table import WORKBOOKS, Table, read_table

__all__ = ["MISSING", "WORKBOOKS", "Table", "key", "read_table", "split_unit"]
