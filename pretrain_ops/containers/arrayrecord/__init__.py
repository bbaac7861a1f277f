"""ArrayRecord files, which Grain reads: a Riegeli file with a footer that says where each record lies.

They are written and read here, since the format's own library takes only a path. It could neither stream into the
store nor read ranges through it, and it costs a call for each record.
"""
