"""What a split is."""

from collections.abc import Iterator

from mmengine import Config, ConfigDict

SPLITS = ("train", "val", "test")


def innermost(dataset: ConfigDict) -> ConfigDict:
    """Return the config of the dataset inside any wrappers."""
    return innermost(dataset.dataset) if "dataset" in dataset else dataset


def dataset_configs(cfg: Config) -> Iterator[tuple[str, ConfigDict]]:
    """Yield the name and the innermost dataset config of each dataloader that is there."""
    for split in SPLITS:
        if loader := cfg.get(f"{split}_dataloader"):
            yield split, innermost(loader.dataset)
