_base_ = "igv_gcn_nextqa.py"

model = dict(
    type="mmvqa.SparseIGV",
    grounding=dict(type="mmvqa.SparseGroundingHead"),
    matching_loss=dict(type="mmvqa.MatchingLoss"),
    size_loss=dict(type="mmvqa.SizeLoss"),
)
custom_hooks = [dict(type="mmvqa.GroundingScheduleHook")]
