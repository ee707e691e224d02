"""The exceptions and warnings. A failed read or write raises an ordinary `OSError`."""


class Error(Exception):
    """The base of wavelane's exceptions."""


class NotJpeg2000Error(Error):
    """The input is some other kind of file."""


class TruncatedError(Error):
    """The input ends too early. `partial=True` gives a picture if its headers are whole."""


class DamagedError(Error):
    """The input breaks the standard in a way that affects the picture. See `partial`."""


class UnsupportedError(Error):
    """The input needs a feature that wavelane lacks, which the message names."""


class LimitError(MemoryError, Error):
    """The work needs more memory than `memory_limit` allows, or than the system gives."""


class RequestError(ValueError, Error):
    """The options or arrays do not fit the image."""


class DeviceError(Error):
    """There is no GPU that can be used, or it failed."""


class FileWarning(UserWarning):
    """Something that cost no picture data, such as a harmless breach of the standard."""


class PartialWarning(UserWarning):
    """What a picture lacks that was decoded with `partial=True`."""
