_base_ = "mmvqa::igv/igv-sparse_gcn-small_msrvtt.py"
custom_imports = dict(imports=["projects.hcrn"])

_sizes = dict(hidden_channels=128, segments=6, frames=4)
model = dict(backbone=dict(_delete_=True, type="mmvqa.HCRN", dropout=0.3, **_sizes))
# Several ranks must validate with the same batch norm.
default_hooks = dict(sync_buffers=dict(type="SyncBuffersHook"))
