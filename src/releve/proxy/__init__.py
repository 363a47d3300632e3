"""The process that carries Service traffic and answers DNS."""
