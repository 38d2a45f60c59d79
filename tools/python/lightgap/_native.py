"""liblightgap.so through ctypes. include/lightgap/lightgap.h is the contract."""

from __future__ import annotations

import ctypes
import os
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint, c_void_p
from typing import Any, NoReturn, Union

FilePath = Union[str, "os.PathLike[str]"]
_Scalar = Union[FilePath, bool, int, float]
OptionValue = Union[_Scalar, Sequence[_Scalar], Mapping[str, _Scalar], None]

_NAME = "liblightgap.so"
# Seen from this package: in a wheel; under an installation's or a build's lib/lightgap/python; in a checkout.
_FOLDERS = ("lib", "../../..", "../../../build/lib")

_STRINGS = POINTER(c_char_p)
_RESULT = POINTER(c_void_p)
_SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "version": (c_char_p, []),
    "error": (c_char_p, []),
    "start": (c_int, [_STRINGS]),
    "stop": (c_int, [_RESULT]),
    "add_note": (c_int, [c_char_p, c_char_p]),
    "nvtx_connections": (c_uint, []),
    "capture_report": (c_int, [c_void_p, _STRINGS, _RESULT]),
    "load": (c_int, [_STRINGS, _STRINGS, _RESULT]),
    "report_render": (c_int, [c_void_p, c_char_p, c_uint, _RESULT]),
    "report_save": (c_int, [c_void_p, c_char_p]),
    "compare": (c_int, [c_void_p, c_void_p, _STRINGS, _RESULT]),
    "diff_render": (c_int, [c_void_p, c_char_p, c_uint, _RESULT]),
    "diff_save": (c_int, [c_void_p, c_char_p]),
    **{f"{kind}_free": (None, [c_void_p]) for kind in ("capture", "report", "diff", "text")},
}


class Error(RuntimeError):
    """A failure with the command's message: the cause, then the next step."""

    __module__ = "lightgap"


class _Bytes(ctypes.Structure):
    """The start of lightgap_capture and of lightgap_text."""

    _fields_ = (("data", c_void_p), ("size", c_size_t))


def _mapped_library() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(_NAME, mode=os.RTLD_NOLOAD)
    except OSError:
        return None


def library_path() -> str:
    """The absolute path of this package's liblightgap.so, for LD_PRELOAD or for a linker."""
    # An editable installation gives the package two folders.
    from . import __path__ as package_folders

    for package in package_folders:
        for folder in _FOLDERS:
            path = os.path.abspath(os.path.join(package, folder, _NAME))
            if os.path.exists(path):
                return path
    raise ImportError(
        f"{_NAME} is missing. Run 'pip install .' or 'tools/dev build' in lightgap's repository."
    )


# A second agent in one process would fight the first, as under `lightgap run`, for CUPTI's one subscriber.
_mapped = _mapped_library()
was_already_loaded = _mapped is not None
library = _mapped or ctypes.CDLL(library_path())

for _name, (_returns, _takes) in _SIGNATURES.items():
    _function = getattr(library, f"lightgap_{_name}")
    _function.restype, _function.argtypes = _returns, _takes


def version() -> str:
    return str(library.lightgap_version().decode())


def check(status: int) -> None:
    if status != 0:
        raise Error(library.lightgap_error().decode(errors="replace"))


def c_string(text: FilePath) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise Error(f"{text!r} holds a NUL character. Take it out.")
    return encoded


def c_list(texts: Iterable[FilePath]) -> ctypes.Array[c_char_p]:
    strings = [c_string(text) for text in texts]
    return (c_char_p * (len(strings) + 1))(*strings, None)


def _texts_of(value: OptionValue) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from (f"{key}={item}" for key, item in value.items())
    elif isinstance(value, (list, tuple, set, frozenset)):
        yield from (text for item in value for text in _texts_of(item))
    elif isinstance(value, os.PathLike):
        yield os.fspath(value)
    elif value is not None:
        yield str(value)


def c_options(options: Mapping[str, OptionValue]) -> ctypes.Array[c_char_p]:
    """Keywords as the C API's options: nvtx_include=["a/", "b/"] is nvtx-include=a/ and nvtx-include=b/."""
    return c_list(
        f"{name.replace('_', '-')}={text}" for name, value in options.items() for text in _texts_of(value)
    )


class Handle:
    """A lightgap_capture, lightgap_report, lightgap_diff or lightgap_text, freed with this object."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.pointer = c_void_p()
        # Not at exit: another exit handler, or a thread that still runs, may be using it.
        weakref.finalize(self, getattr(library, f"lightgap_{kind}_free"), self.pointer).atexit = False

    def receive(self, function: str, *arguments: object) -> Handle:
        """Calls a function whose last parameter receives the object."""
        check(getattr(library, f"lightgap_{function}")(*arguments, ctypes.byref(self.pointer)))
        return self

    def content(self) -> bytes:
        """The bytes of a capture or a text."""
        fields = ctypes.cast(self.pointer, POINTER(_Bytes)).contents
        return bytes((ctypes.c_char * fields.size).from_address(fields.data))

    def __deepcopy__(self, memo: object) -> Handle:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {self.kind} cannot be pickled. Save it to a file, or send its rows or to_dict().")
