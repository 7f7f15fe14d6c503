"""The project's reason to exist, trained for real. This is the slowest test."""

from mmvqa import apis
from mmvqa.apis.sweep import set_everywhere


def test_igv_sparse_beats_erm_once_the_scene_shortcut_stops_working(tmp_path):
    scores = {}
    for method in ("erm", "igv-sparse"):
        work = tmp_path / method
        cfg = apis.load_config(f"{method}_gcn_planted", data_root=tmp_path, work_dir=work)
        sizes = dict(train=600, val=60, ood=200)
        set_everywhere(cfg, {"dataset.sizes": sizes, "dataset.seed": 7, "randomness.seed": 7})
        cfg.train_dataloader.batch_size = 32
        scores[method] = apis.test(cfg, apis.train(cfg), split="ood")
    print(scores)
    assert scores["igv-sparse"]["accuracy"] > max(scores["erm"]["accuracy"] + 25, 75)
    assert scores["igv-sparse"]["miou"] > 80
