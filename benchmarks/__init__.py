"""Long runs of speed and quality. Each module's `tables` gives Markdown tables for the manual."""
