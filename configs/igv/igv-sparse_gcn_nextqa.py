_base_ = "igv_gcn_nextqa.py"

model = dict(
    type="mmvqa.SparseIGV",
    grounding=dict(_delete_=True, type="mmvqa.MatchingHead"),
    matching_loss=dict(type="mmvqa.MatchingLoss", other_answers=0.02),
    complement_loss=dict(loss_weight=0.0),
    intervention_loss=dict(loss_weight=0.0),
)
custom_hooks = [dict(type="mmvqa.GroundingScheduleHook")]
