"""A trained vocabulary, in the features' natural units (integer feature / its scale).

State `word * WORD_STATES + i` is the ith of that word, and the last state is silence. Gaussian
`state * MIXTURES + m` is the mth of that state. A path through a word is: optional silence, each of the
word's states in turn, optional silence. Starting and ending cost nothing.
"""

import io
import unicodedata
import zipfile
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..design.frontend import DIMENSIONS
from ..errors import InputError
from ..output import replacing
from ..readers.files import reading

WORD_STATES = 8
MIXTURES = 2
LAYERS = 6  # of the tree; layer 0 is speech and silence
MAX_WORDS = 64
MAX_LABEL_CHARACTERS = 100
MAX_PRIOR_SPEAKERS = 32
RATIO_RANGE = (0.25, 8.0)  # of an adapted variance to the trained one
RATIO_FRAMES = 100  # the weight of the prior on that ratio

FORMAT = "stapes-words"
VERSION = 1
MAX_FILE_BYTES = 8_000_000  # several times the largest model


@dataclass(frozen=True, eq=False)
class Hmms:
    means: Floats  # [states, MIXTURES, dimensions]
    variances: Floats  # [states, MIXTURES, dimensions]
    weights: Floats  # [states, MIXTURES]; positive, and each row sums to 1
    stay: Floats  # [states]: the probability of the self-loop, inside (0, 1); the rest moves on


@dataclass(frozen=True, eq=False)
class Tree:
    """Clusters of Gaussians, numbered layer by layer: node 0 is speech and node 1 silence.

    A node has two children, numbered one after the other, or none. There are at most 2 ** LAYERS nodes.
    """

    parents: Ints  # [nodes]; -1 in layer 0
    leaves: Ints  # [gaussians]: the deepest node that holds each

    @property
    def layers(self) -> Ints:
        """[nodes]: the layer of each."""
        layers = np.zeros(len(self.parents), np.int64)
        for node in range(2, len(layers)):
            layers[node] = layers[self.parents[node]] + 1
        return layers

    @property
    def paths(self) -> Ints:
        """[LAYERS, gaussians]: each Gaussian's node in each layer. A leaf stands for the layers below it."""
        layers, rows = self.layers, [self.leaves]
        for layer in reversed(range(LAYERS - 1)):
            rows.append(np.where(layers[rows[-1]] > layer, self.parents[rows[-1]], rows[-1]))
        return np.array(rows[::-1])

    @property
    def members(self) -> Floats:
        """[nodes, gaussians]: 1 where the node holds the Gaussian, else 0."""
        members = np.zeros((len(self.parents), len(self.leaves)))
        members[self.paths, np.arange(len(self.leaves))] = 1
        return members


@dataclass(frozen=True, eq=False)
class Priors:
    """How speakers differ at each node: mean' = mean + bias, variance' = ratio * variance.

    The static normal-gamma prior is m = bias, tau, alpha = 1 + RATIO_FRAMES, u = RATIO_FRAMES * ratio.
    tau is in units of summed precisions: a frame of variance v adds 1 / v to it.
    """

    bias: Floats  # [nodes, dimensions]
    ratio: Floats  # [nodes, dimensions], within RATIO_RANGE
    tau: Floats  # [nodes, dimensions], positive
    speaker_biases: Floats  # [speakers, nodes, dimensions]; 1 to MAX_PRIOR_SPEAKERS speakers
    speaker_ratios: Floats  # [speakers, nodes, dimensions], within RATIO_RANGE


@dataclass(frozen=True, eq=False)
class WordModel:
    labels: tuple[str, ...]
    normalised: Hmms  # for features less their mean over all of the utterance's frames, deltas included
    raw: Hmms  # for features as they come
    tree: Tree  # of `normalised`
    priors: Priors  # of `normalised`


_PARTS: dict[str, Any] = {"normalised": Hmms, "raw": Hmms, "tree": Tree, "priors": Priors}


def is_label(text: str) -> bool:
    unfit = any(unicodedata.category(character) in ("Cc", "Cs") for character in text)
    return 0 < len(text) <= MAX_LABEL_CHARACTERS and not unfit


def save_model(model: WordModel, path: Path) -> None:
    """All or nothing, and the same bytes for the same model."""
    check_replaceable(path)
    arrays: dict[str, Any] = {"format": FORMAT, "version": VERSION, "labels": model.labels}
    for part in _PARTS:
        arrays |= {f"{part}.{name}": value for name, value in vars(getattr(model, part)).items()}
    with replacing(path) as new, new.open("wb") as file:
        np.savez_compressed(file, **arrays)


def check_replaceable(path: Path) -> None:
    if path.exists() or path.is_symlink():
        try:
            _read_arrays(path)
        except InputError:
            raise InputError(
                f"{path}: is kept, as it is not a word model; move it, or write elsewhere"
            ) from None


def load_model(path: Path) -> WordModel:
    arrays = _read_arrays(path)
    if (version := str(arrays.get("version"))) != str(VERSION):
        raise InputError(f"{path}: is a word model of version {version:.20}, not {VERSION}; train it again")
    if fault := _fault(arrays):
        raise InputError(f"{path}: the word model is damaged: {fault} is missing or out of range")
    parts = {part: kind(*(arrays[f"{part}.{f.name}"] for f in fields(kind))) for part, kind in _PARTS.items()}
    return WordModel(tuple(arrays["labels"].tolist()), **parts)


def _read_arrays(path: Path) -> dict[str, Any]:
    arrays = {}
    with reading(path, "a word model", MAX_FILE_BYTES), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) <= MAX_FILE_BYTES:
            for name in archive.namelist():  # read whole, so that each checksum is checked
                arrays[name.removesuffix(".npy")] = np.lib.format.read_array(io.BytesIO(archive.read(name)))
    if str(arrays.get("format")) != FORMAT:
        raise InputError(f"{path}: is not a word model; make one with `stapes train`")
    return arrays


def _fault(arrays: dict[str, Any]) -> str | None:
    """The name of the first array that breaks the promises of the classes above."""
    labels, parents, biases = (
        np.atleast_1d(arrays.get(name, [])) for name in ("labels", "tree.parents", "priors.speaker_biases")
    )
    if labels.dtype.kind != "U" or labels is not arrays["labels"] or labels.ndim != 1:
        return "labels"
    if not (0 < len(labels) == len(set(labels)) <= MAX_WORDS and all(map(is_label, labels))):
        return "labels"
    states, nodes = len(labels) * WORD_STATES + 1, np.clip(len(parents), 2, 2**LAYERS)
    gaussians, each_node = (states, MIXTURES, DIMENSIONS), (nodes, DIMENSIONS)
    each_speaker = (np.clip(len(biases), 1, MAX_PRIOR_SPEAKERS), *each_node)
    feature, chance = (-512, 512), (1e-6, 1 - 1e-6)  # a feature less its mean spans twice 16 bits in Q7
    hmms = {
        "means": (gaussians, *feature),
        "variances": (gaussians, 1e-6, 512**2),
        "weights": ((states, MIXTURES), *chance),
        "stay": ((states,), *chance),
    }
    rules = {f"{part}.{name}": rule for part in ("normalised", "raw") for name, rule in hmms.items()} | {
        "tree.parents": ((nodes,), -1, nodes - 1),
        "tree.leaves": ((states * MIXTURES,), 0, nodes - 1),
        "priors.bias": (each_node, *feature),
        "priors.ratio": (each_node, *RATIO_RANGE),
        "priors.tau": (each_node, 1e-9, 1e15),
        "priors.speaker_biases": (each_speaker, *feature),
        "priors.speaker_ratios": (each_speaker, *RATIO_RANGE),
    }
    for name, (shape, low, high) in rules.items():
        array, kind = arrays.get(name, np.zeros(0)), np.int64 if name.startswith("tree") else np.float64
        if array.shape != shape or array.dtype != kind or not ((low <= array) & (array <= high)).all():
            return name
        if name.endswith("weights") and not np.allclose(array.sum(axis=1), 1):
            return name
    return None if _is_tree(Tree(parents, arrays["tree.leaves"])) else "tree"


def _is_tree(tree: Tree) -> bool:
    nodes, split = np.arange(len(tree.parents)), tree.parents[::2]
    return bool(
        np.array_equal(split, tree.parents[1::2])
        and split[0] == -1
        and (np.diff(split) > 0).all()
        and (tree.parents < nodes).all()
        and tree.layers.max() < LAYERS
        and np.array_equal(np.unique(tree.leaves), np.setdiff1d(nodes, split))
        and np.array_equal(tree.paths[0], np.arange(len(tree.leaves)) >= len(tree.leaves) - MIXTURES)
    )
