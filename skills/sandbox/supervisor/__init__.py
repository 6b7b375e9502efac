"""The program that confines one command with Landlock, acts for it, and ends all that it started.

It starts before every command, as the package `supervisor`. So it imports nothing from the rest of
Threadwork, and only those standard modules that load quickly.
"""
