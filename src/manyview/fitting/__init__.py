"""What only training needs: cross-fitting, choosing learners, the audit, and graphs."""
