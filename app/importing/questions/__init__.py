"""Reading files of labelled questions."""
