"""Working trees of repositories in a task's folder.

A command can write anything in a checkout, so git is never run on one from outside the sandbox. A checkout is
built elsewhere and moved in whole, and its files are read back without following a link.
"""
