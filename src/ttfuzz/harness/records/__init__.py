"""What is stored: settings, findings, runs, the corpus and known bugs, in versioned formats."""
