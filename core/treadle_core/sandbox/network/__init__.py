"""The proxy outside a sandbox, through which all of its traffic goes."""
