"""Models with random changes and a right checksum are refused or usable, under Numba's bounds checks."""

import copy
import json
import os
import random
import subprocess
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from safetensors.numpy import save

import thalweg
from thalweg._errors import InputError
from thalweg._model.io.container import checksum
from thalweg._model.io.file import MODEL_FILE

NUMBERS = [0, 1, -1, 2, 3, 7, 255, 2**31, 2**63, -(2**70), 0.0, 0.5, -1.5, 5e-324, 1e308, np.inf, np.nan]
WORDS = [
    "",
    "text",
    "number",
    "date",
    "ignore",
    "raw",
    "sparse",
    "matrix",
    "binary",
    "float64",
    "full",
    "\ud800",
]
VALUES = [*NUMBERS, *WORDS, None, True, False, [], [[]], [0], ["a"], {}, {"pairs": 1}, {"dtype": "int8"}]
DTYPES = ["bool", "uint8", "uint16", "int32", "int64", "uint64", "float16", "float32", "float64"]


def test_no_altered_model_crashes(fuzz_inputs, tmp_path):
    """In a process of its own, since bounds checks are chosen when Numba is imported."""
    command = [sys.executable, __file__, str(fuzz_inputs), str(tmp_path / "m.thalweg")]
    ran = subprocess.run(command, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    outcomes = json.loads(ran.stdout)
    assert min(outcomes["refused"], outcomes["used"]) > fuzz_inputs / 10


def entries(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from entries(node[key])


def change_entry(chance, document):
    places = list(entries(document))
    (node, key), (other, other_key) = chance.choice(places), chance.choice(places)
    alike = [value for value in VALUES if type(value) is type(node[key])] or VALUES
    match chance.randrange(6):
        case 0:
            del node[key]
        case 1:
            node[key] = copy.deepcopy(other[other_key])
        case 2 if isinstance(node, list):
            node.append(copy.deepcopy(node[key]))
        case way:
            node[key] = copy.deepcopy(chance.choice(VALUES if way == 3 else alike))


def change_tensor(chance, tensors):
    name = chance.choice(sorted(tensors))
    tensor = np.atleast_1d(tensors.pop(name)).copy()
    if tensor.size and chance.random() < 0.4:
        value = np.array(float(chance.choice(NUMBERS))).astype(tensor.dtype)
        tensor.flat[chance.randrange(tensor.size)] = value
        tensors[name] = tensor
    elif chance.random() < 0.9:
        shapes = [
            tensor[1:],
            tensor[:0],
            tensor[::-1],
            tensor.T,
            tensor[None],
            tensor.sum(),
            tensor.repeat(2, 0),
        ]
        others = [tensor.astype(chance.choice(DTYPES)), chance.choice(list(tensors.values()))]
        tensors[name] = np.array(chance.choice(shapes + others), order="C")


def fuzz(count, path):
    from conftest import GOLDEN, Golden

    originals, outcomes = [], Counter()
    for source in sorted(GOLDEN.glob("*/*.thalweg")):
        with MODEL_FILE.reading(source) as (document, tensors):
            originals.append((Golden(source), json.dumps(document), tensors))
    for seed in range(count):
        chance = random.Random(seed)
        golden, text, tensors = chance.choice(originals)
        document, tensors = json.loads(text), dict(tensors)
        for _ in range(chance.choice([1, 1, 2, 3])):
            if chance.random() < 0.25:
                change_tensor(chance, tensors)
            else:
                change_entry(chance, document)
        text = json.dumps(document)
        tensors["checksum"] = np.array([checksum(text, tensors)], np.uint32)
        path.unlink(missing_ok=True)
        path.write_bytes(save(tensors, {MODEL_FILE.key: text}))
        try:
            model = thalweg.load(path)
            model.predict(golden.X)
            if seed % 8 == 1:
                model.explain()
                model.explain_rows(golden.X)
            if seed % 8 == 0:
                model.partial_fit(golden.X, golden.expected["predict"])
            outcomes["used"] += 1
        except (InputError, thalweg.DivergenceError):
            outcomes["refused"] += 1
        except Exception as error:
            error.add_note(f"with seed {seed}, on {golden.path.name}")
            raise
    return outcomes


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(fuzz(int(sys.argv[1]), Path(sys.argv[2]))))
