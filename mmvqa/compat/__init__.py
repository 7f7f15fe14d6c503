"""Repairs to the pinned OpenMMLab releases, which predate today's torch and transformers."""
