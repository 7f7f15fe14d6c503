# The motion stream alone. Give --features with both streams, or set features.motion.
_base_ = "erm_gcn_msvd.py"

features = dict(streams=[1], appearance=None)
