"""Builds the tarball, the Debian package, the wheel and the jar from one build of the binaries."""
