"""Inside-outside and decoding for a TSG, and how its loops are compiled."""

from cgilightning.kernels.compiling import cached_kernel

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
}
kernel = cached_kernel(**_OPTIONS)
# For loops that allocate nothing: without reference counts, a slice costs nothing.
inner_kernel = cached_kernel(**_OPTIONS, _nrt=False)
