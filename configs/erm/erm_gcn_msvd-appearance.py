# The appearance stream alone, also of --features that hold both.
_base_ = "erm_gcn_msvd.py"

features = dict(streams=[0], motion=None)
