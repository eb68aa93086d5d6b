import * as tf from 'tenrec';

/** A detected object. `box` is left, top, right and bottom, as fractions of the photo's width and height. */
export interface Detection {
  label: string;
  score: number;
  box: number[];
}

/** The classes of the COCO data set, in the model's order. */
const LABELS = `person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant,
  stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe, backpack,
  umbrella, handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove,
  skateboard, surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich,
  orange, broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, dining table, toilet, tv,
  laptop, mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink, refrigerator, book, clock, vase,
  scissors, teddy bear, hair drier, toothbrush`.split(/,\s+/);

const INPUT_SIZE = 512;
const SCORE_THRESHOLD = 0.3;
const IOU_THRESHOLD = 0.4;
const BUDGET_MS = 2000;

/** Resizes `photo` to the model's input size. */
export const resizeToInput = (photo: tf.Tensor3D) => tf.image.resizeBilinear(photo, [INPUT_SIZE, INPUT_SIZE]);

/** Returns the resized `photo` as an array, which can be uploaded to any backend. */
export function prepareModelInput(photo: tf.Tensor3D): Promise<Float32Array> {
  const resized = resizeToInput(photo);
  return resized.data<'float32'>().finally(() => resized.dispose());
}

/** Runs CenterNet on the active backend. The tensors that `input` creates are disposed. */
export async function detectObjects(model: tf.GraphModel, input: () => tf.Tensor3D): Promise<Detection[]> {
  const output = tf.tidy(() => model.execute(input().expandDims(), 'tower_0/detections') as tf.Tensor3D);
  const [rows] = await output.array();
  const [boxes, scores] = [tf.tensor2d(rows.map((row) => row.slice(0, 4))), tf.tensor1d(rows.map((row) => row[4]))];
  const selectedIndices = await tf.image.nonMaxSuppressionAsync(
    boxes,
    scores,
    rows.length,
    IOU_THRESHOLD,
    SCORE_THRESHOLD,
  );
  const selectedRows = (await selectedIndices.array()).map((i) => rows[i]);
  tf.dispose([output, boxes, scores, selectedIndices]);
  return selectedRows.map((row) => ({
    label: LABELS[row[5]],
    score: row[4],
    box: row.slice(0, 4).map((coordinate) => coordinate / INPUT_SIZE),
  }));
}

/** Loads the model at `url` on the active backend, and returns its detections and its median latency. */
export async function timeDetection(
  url: string,
  input: Float32Array,
): Promise<{ detections: Detection[]; ms: number }> {
  const model = await tf.loadGraphModel(url);
  const upload = () => tf.tensor3d(input, [INPUT_SIZE, INPUT_SIZE, 3]);
  const calls = [];
  // The first call may compile shaders, so at least two are made.
  for (const end = performance.now() + BUDGET_MS; calls.length < 2 || performance.now() < end;) {
    const start = performance.now();
    calls.push({ detections: await detectObjects(model, upload), ms: performance.now() - start });
  }
  model.dispose();
  return calls.sort((a, b) => a.ms - b.ms)[(calls.length - 1) >> 1];
}

export function formatDetection({ label, score }: Detection): string {
  return `${label} ${Math.round(100 * score)}%`;
}
