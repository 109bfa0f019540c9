"""What a flight leaves behind, and the files that hold it."""
