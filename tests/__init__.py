"""Tests on real containers, processes, sockets, repositories and a browser."""
