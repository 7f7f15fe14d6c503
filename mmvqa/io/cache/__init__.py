"""The cache, under ``MMVQA_CACHE/v1``. Any number of jobs can share it.

- ``features/<stream key>/<video hash>.safetensors``: ``features`` ``[K,C]`` in float32 (float16
  from a pretrained model's image side), and ``times`` ``[K,2]`` in seconds.
- ``texts/<weights hash>/``: a frozen text encoder's outputs, as ``keys``, ``bounds`` and
  ``values``.
- ``index/<model key>/``, version 1: ``<video hash>-<part>`` has ``vectors`` ``[K,C]`` in float16,
  their ``spans`` ``[K,2]``, and the ``edges`` of all parts, in seconds. A track of text has
  ``vectors`` alone.
- ``index/cues/``, ``speech/``: subtitles and transcripts, as ``json``.
- ``towers/<model key>/<frame hash>.safetensors``: the ``bytes`` of a vision tower's output.
- ``frames/<video hash>.safetensors``: ``times``, each frame's start and then the video's end.
- ``thumbnails/``: tiny frames, by which the audit finds copies.
- ``traits/``, ``fingerprints/``, ``locks/``: each video's decoding quirks and hash, and the locks
  by which jobs share the work.
"""
