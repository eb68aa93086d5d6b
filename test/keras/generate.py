"""Writes expected.json, with Keras's results for the models of cases.js. It needs Keras 3 and Node.

    python test/keras/generate.py
"""

import json
import pathlib
import subprocess
import tempfile

import keras
import numpy as np

DIRECTORY = pathlib.Path(__file__).parent
WRITE_CASES = """
const { buildCase, CASE_NAMES } = require('./cases');
for (const name of CASE_NAMES) fs.writeFileSync(`${process.argv[1]}/${name}.keras`, buildCase(name).encodeArchive());
console.log(JSON.stringify(CASE_NAMES.map((name) => [name, buildCase(name).inputs])));
"""


def summarize_output(output):
    """Returns the shape of `output` and the checksum that `computeChecksum` in expectations.js also computes."""
    values = keras.ops.convert_to_numpy(output).astype("float64")
    return [list(values.shape), round(float(values.ravel() @ np.cos(np.arange(values.size))), 6)]


with tempfile.TemporaryDirectory() as model_directory:
    lines = []
    for name, inputs in json.loads(subprocess.check_output(["node", "-e", WRITE_CASES, model_directory], cwd=DIRECTORY)):
        model = keras.saving.load_model(f"{model_directory}/{name}.keras")
        arrays = [np.array(tensor["values"], tensor["dtype"]).reshape(tensor["shape"]) for tensor in inputs]
        outputs = model([keras.ops.convert_to_tensor(array) for array in arrays], training=False)
        lines.append(f'"{name}": {json.dumps([summarize_output(output) for output in outputs])}')
    (DIRECTORY / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
