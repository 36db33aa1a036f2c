"""One module for each file format. All give tables, and none knows how cells become numbers."""
