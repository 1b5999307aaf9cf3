"""The paper's data sets in their original formats. Each module has the `DOWNLOADS` and a reader for such files."""
