"""From videos to clip features."""
