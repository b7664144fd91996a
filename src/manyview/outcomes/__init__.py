"""What differs between kinds of outcome. The rest of the engine sees only `base.Outcome`."""
