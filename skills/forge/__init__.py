"""Tools for GitHub, Gitea and Forgejo."""
