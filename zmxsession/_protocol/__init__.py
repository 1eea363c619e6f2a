"""zmx's frames and dialects, and our own formats. Nothing here does input or output."""
