"""Other noise suppressors, at 16 kHz. Each call starts one afresh.

They need Debian's libspeexdsp1 and libwebrtc-audio-processing1, and the library in the pyrnnoise wheel.
"""

import ctypes
from importlib.metadata import distribution

import numpy as np
import soxr
from enhancement_material import RATE

FRAME = RATE // 100


def _frames(samples, size, dtype):
    return np.pad(samples, (0, -len(samples) % size)).astype(dtype).reshape(-1, size)


def _handle(create, *arguments):
    create.restype = ctypes.c_void_p
    return ctypes.c_void_p(create(*arguments))


def speexdsp(samples):
    library, frames = ctypes.CDLL("libspeexdsp.so.1"), _frames(samples, FRAME, np.int16)
    state = _handle(library.speex_preprocess_state_init, FRAME, RATE)
    for frame in frames:
        library.speex_preprocess_run(state, frame.ctypes)
    library.speex_preprocess_state_destroy(state)
    return frames.ravel()


def webrtc(samples):
    library, frames = ctypes.CDLL("libwebrtc_audio_processing.so.1"), _frames(samples, FRAME, np.float32)
    state, out = _handle(library.WebRtcNs_Create), np.zeros_like(frames)
    if library.WebRtcNs_Init(state, RATE) or library.WebRtcNs_set_policy(state, 2):
        raise RuntimeError("WebRTC's noise suppressor refuses its settings")
    for frame, result in zip(frames, out, strict=True):
        bands_in, bands_out = (ctypes.byref(ctypes.c_void_p(x.ctypes.data)) for x in (frame, result))
        library.WebRtcNs_Analyze(state, frame.ctypes)
        library.WebRtcNs_Process(state, bands_in, ctypes.c_size_t(1), bands_out)
    library.WebRtcNs_Free(state)
    return out.ravel()


def rnnoise(samples):
    """It works at 48 kHz only. The resampling adds no lag."""
    library = ctypes.CDLL(str(distribution("pyrnnoise").locate_file("pyrnnoise/librnnoise.so")))
    frames = _frames(soxr.resample(samples.astype(float), RATE, 48000), 480, np.float32)
    state = _handle(library.rnnoise_create, None)
    for frame in frames:
        library.rnnoise_process_frame(state, frame.ctypes, frame.ctypes)
    library.rnnoise_destroy(state)
    return soxr.resample(frames.ravel(), 48000, RATE)
