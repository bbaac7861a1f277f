"""What a container raises when it cannot give a record. The caller adds the file's name and the remedy."""


class UnreadableRecord(Exception):
    """A file does not hold the sound record that was asked for."""


class DamagedRecord(UnreadableRecord):
    """A record failed a checksum or broke the schema while its file was read in order."""

    def __init__(self, index: int, offset: int, fault: str) -> None:
        super().__init__(f"record {index} (at byte {offset:,}): {fault}")
        self.index, self.fault = index, fault


class WrongFormat(UnreadableRecord):
    """The file is not in the container's format at all."""


class NoSuchRecord(UnreadableRecord):
    """The file has no record with this index."""

    def __init__(self, index: int) -> None:
        super().__init__(f"it has no record {index:,}" if index else "it has no records")


class UnreadableFile(UnreadableRecord):
    """One of the several files that a fetch reads is at fault. `place` says which."""

    def __init__(self, place: int, fault: str) -> None:
        super().__init__(fault)
        self.place = place
