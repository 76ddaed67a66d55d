"""From a failure to a finding, a repeat or a known bug."""
