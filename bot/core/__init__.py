"""What every layer needs: the config, identities, connections, paths, access and refusals."""
