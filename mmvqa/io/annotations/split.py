"""Splitting questions so that no video is in two parts."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence

from mmvqa.errors import UserError
from mmvqa.io.records import Record
from mmvqa.io.video_finder import video_key


def split_by_video(
    records: Iterable[Record], fractions: Mapping[str, float], seed: int = 0
) -> dict[str, list[Record]]:
    """Divide the videos, each with all its questions, among named parts.

    The result depends on the videos' names, ``fractions`` and ``seed``, and not on the order of
    the records or the machine. Each part keeps the records' order.

    Args:
        records: The questions.
        fractions: Each part's share of the videos. They add up to 1. A part with a share above 0
            gets at least one video if there are enough; the largest parts are served first.
        seed: Chooses among the possible splits.
    """
    shares = list(fractions.values())
    if not all(share >= 0 for share in shares) or not math.isclose(sum(shares), 1, abs_tol=1e-6):
        raise UserError(
            f"The split's fractions must be at least 0 and add up to 1, not {dict(fractions)}."
        )
    records = list(records)
    keys = {video: video_key(video) for video in {record.video for record in records}}
    shuffled = shuffled_videos(keys.values(), seed)
    names = [name for name, size in _sizes(fractions, len(shuffled)).items() for _ in range(size)]
    part_of = dict(zip(shuffled, names, strict=True))
    parts: dict[str, list[Record]] = {name: [] for name in fractions}
    for record in records:
        parts[part_of[keys[record.video]]].append(record)
    return parts


def videos_in_range(records: Sequence[Record], bounds: Sequence[float]) -> list[Record]:
    """Keep the videos between two shares of a fixed random order. Ranges that meet share none."""
    if len(bounds) != 2 or not 0 <= bounds[0] < bounds[1] <= 1:
        raise UserError(f"video_range must be two rising shares from 0 to 1, not {bounds}.")
    keys = {video: video_key(video) for video in {record.video for record in records}}
    shuffled = shuffled_videos(keys.values(), 0)
    kept = set(shuffled[slice(*(round(bound * len(shuffled)) for bound in bounds))])
    return [record for record in records if keys[record.video] in kept]


def shuffled_videos(keys: Iterable[str], seed: int) -> list[str]:
    """Return the videos in a random order that depends on their names and the seed alone."""
    return sorted(
        set(keys),
        key=lambda key: hashlib.sha256(f"{seed}:{key}".encode(errors="surrogatepass")).digest(),
    )


def _sizes(fractions: Mapping[str, float], total: int) -> dict[str, int]:
    """Round each part's share of ``total`` so that the sizes add up and none is 0."""
    names = sorted((n for n in fractions if fractions[n] > 0), key=lambda n: (-fractions[n], n))
    sizes = {name: max(1, int(fractions[name] * total)) for name in names[:total]}

    def shortfall(name: str) -> float:
        return fractions[name] * total - sizes[name]

    while sum(sizes.values()) < total:
        sizes[max(sizes, key=shortfall)] += 1
    while sum(sizes.values()) > total:
        sizes[min((name for name in sizes if sizes[name] > 1), key=shortfall)] -= 1
    return sizes
