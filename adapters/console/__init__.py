"""The console's own chat, as one more platform."""
