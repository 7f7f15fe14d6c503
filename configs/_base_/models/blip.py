model = dict(
    type="mmvqa.ZeroShot",
    reader=dict(type="mmvqa.BLIPVQA", name="Salesforce/blip-vqa-base"),
    evidence=dict(type="mmvqa.ImageTextMatcher", name="google/siglip-base-patch16-224"),
    num_frames=4,
)
