"""The short names of `--method`. These are also the only classes that a model file can ask for."""

CLASSIFIERS = {"trusted": "TrustedClassifier", "gtmc": "GTMCClassifier"}
CLUSTERERS = {"consensus": "ConsensusClusterer", "imc": "IMCClusterer"}
