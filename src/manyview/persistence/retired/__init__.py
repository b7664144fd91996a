"""Parts of format 2 that have no exact equivalent today. They predict, and are never fitted."""
