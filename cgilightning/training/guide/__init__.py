"""The guide: labelled trees made from the statistics of raw text, for a grammar to learn from.

`docs/induction.md` gives the method. It is written for text whose phrases open with their function
words, as English does. Text that closes its phrases with them is mirrored on the way in.
"""
