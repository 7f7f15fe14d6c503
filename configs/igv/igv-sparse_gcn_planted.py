_base_ = "igv_gcn_planted.py"

model = dict(
    type="mmvqa.SparseIGV",
    grounding=dict(_delete_=True, type="mmvqa.MatchingHead", margin=2.0, dropout=0.0),
    matching_loss=dict(type="mmvqa.MatchingLoss", other_answers=0.02),
)
custom_hooks = [dict(type="mmvqa.GroundingScheduleHook")]
