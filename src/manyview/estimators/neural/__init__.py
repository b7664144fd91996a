"""The bases of estimators that train one network on the shared loop."""
