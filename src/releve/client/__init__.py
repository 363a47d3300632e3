"""Any cluster's API, over HTTP."""
