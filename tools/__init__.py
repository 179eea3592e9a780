"""Programs for those who work on nodecpu. None of them is in the wheel or the image."""
