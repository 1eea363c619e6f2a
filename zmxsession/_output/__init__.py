"""What the program prints: the tail reader, the transcript, and searching."""
