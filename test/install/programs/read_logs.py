"""Prints what TensorBoard's own reader finds in the logs of fit.js."""

import json

from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.util.tensor_util import make_ndarray

runs = EventMultiplexer().AddRunsFromDirectory("logs").Reload()


def series(run, tag, plugin):
    assert runs.SummaryMetadata(run, tag).plugin_data.plugin_name == plugin
    return [make_ndarray(event.tensor_proto) for event in runs.Tensors(run, tag)]


print(json.dumps({
    "loss": [float(value) for value in series("train", "epoch_loss", "scalars")],
    "val_loss": [float(value) for value in series("val", "epoch_loss", "scalars")],
    "counts": [int(buckets[:, 2].sum()) for buckets in series("train", "only/kernel", "histograms")],
}))
