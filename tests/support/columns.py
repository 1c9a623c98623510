"""Reads a table's columns as Python values."""


def get_values(table, name):
    """Return a column's values as a list, with None for a missing value."""
    column = table.column(name)
    if column.storage == "text":
        return column.map_categories(column.categories, missing=None).tolist()
    return [None if value != value else value for value in column.values.tolist()]
