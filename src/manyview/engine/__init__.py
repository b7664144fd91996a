"""What prediction needs: fitted learners, fusion, calibration, placing and explaining."""
