"""The shared engine for `SVC`: kernel values computed once, and SMO on many columns."""
