model = dict(
    type="mmvqa.ERM",
    text_encoder=dict(type="mmvqa.WordEmbeddings", channels=128),
    backbone=dict(
        type="mmvqa.GCNBlock",
        hidden_channels=64,
        cell="lstm",
        graph_layers=1,
        residual=True,
        fusion=dict(inner_channels=256, chunks=16, rank=4),
        dropout=0.2,
    ),
    head=dict(type="mmvqa.OpenEndedHead", max_answers=1000),
)
