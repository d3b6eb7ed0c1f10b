"""What moved since an earlier build."""
