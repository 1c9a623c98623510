"""Migrations of model documents. Each module converts its format to the next one."""

from riskhull.core.serialization import Migrations
from riskhull.model.migrations import format_1, format_2

MIGRATIONS: Migrations = {1: format_1.migrate_model, 2: format_2.migrate_model}
