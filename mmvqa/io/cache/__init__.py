"""The cache of extracted features, under ``MMVQA_CACHE``. Any number of jobs can share it."""
