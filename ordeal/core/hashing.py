"""Content hashes. They detect change; they do not prove authorship."""

from hashlib import sha256


def sha256_hex(data: bytes | str) -> str:
    """Return the SHA-256 of bytes, or of text as UTF-8."""
    return sha256(
        data.encode(errors="surrogatepass") if isinstance(data, str) else data
    ).hexdigest()
