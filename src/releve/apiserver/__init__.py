"""The API without its transport: store, admission, patches and watches."""
