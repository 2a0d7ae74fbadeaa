"""What a breaker brings along from the file that it was read from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Origin:
    """Where a breaker's settings came from.

    Attributes:
        name: That of the instance.
        notes: What was taken to apply or assumed. Every report shows them.
        warnings: What could not be read, or does not do what it seems to.
        traffic: Settings of `Traffic` that stand in the same file, such as those of its retry.
        needs_time_limiter: Timeouts would count otherwise if the client gave up first.
    """

    name: str
    file: str
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    traffic: tuple[tuple[str, object], ...] = ()
    needs_time_limiter: bool = False

    def to_dict(self) -> dict[str, object]:
        said = {"notes": list(self.notes), "warnings": list(self.warnings)}
        return {"instance": self.name, "file": self.file, **said}
