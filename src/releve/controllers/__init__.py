"""One module for each controller: a pure decision in a thin shell."""
