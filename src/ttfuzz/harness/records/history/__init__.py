"""The history of a nightly job: what each night saw, and the bugs that follow from that."""
