"""zmx's frames and dialects, and our labels and markers. Nothing here does input or output."""
