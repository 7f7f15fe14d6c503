_base_ = "../erm/erm_blip_custom.py"

model = dict(
    type="mmvqa.SparseIGV",
    matcher=dict(type="mmvqa.ImageTextMatcher", name="google/siglip-base-patch16-224"),
    grounding=dict(type="mmvqa.MatchingHead"),
    matching_loss=dict(type="mmvqa.MatchingLoss", other_answers=0.02),
    complement_loss=dict(type="mmvqa.UniformKLLoss", loss_weight=0.0),
    intervention_loss=dict(type="mmvqa.ConsistencyKLLoss", loss_weight=0.0),
    bank_size=32,
)
# The selector starts from the matcher, so it needs no warm-up.
custom_hooks = [dict(type="mmvqa.GroundingScheduleHook", warmup=0.0, ramp=0.0)]
