"""From a group of views to a fix. Nothing here can see truth."""
