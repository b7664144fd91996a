from .fusion import dempster as dempster
from .losses import dirichlet_loss as dirichlet_loss
from .opinion import Opinion as Opinion
from .opinion import conflict_matrix as conflict_matrix
