import pytest


@pytest.fixture
def coarse_curves(monkeypatch, few_resamples):
    """For tests that judge no curve of risks, whose many points take long on small data."""
    monkeypatch.setattr("manyview.analysis.thresholds.THRESHOLDS", [0.2, 0.5])
    monkeypatch.setattr("manyview.analysis.calibration.N_POINTS", 3)
