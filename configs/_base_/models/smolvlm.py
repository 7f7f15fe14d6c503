model = dict(
    type="mmvqa.ZeroShot",
    reader=dict(type="mmvqa.ChatVLM", name="HuggingFaceTB/SmolVLM2-256M-Video-Instruct"),
    evidence=dict(type="mmvqa.ImageTextMatcher", name="google/siglip-base-patch16-224"),
    num_frames=4,
)
