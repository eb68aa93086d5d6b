import font from 'oled-font-5x7';
import * as tf from 'tenrec';
import { formatDetection, type Detection } from './detect';

const COLORS = [
  [255, 196, 0],
  [0, 220, 160],
  [255, 120, 170],
  [90, 190, 255],
  [200, 160, 255],
];
const BLACK = [0, 0, 0];

/** Fills a rectangle, clipped to the image. */
type FillRect = (left: number, top: number, width: number, height: number, color: number[]) => void;

/** Returns a copy of `photo` with a labeled box around each of `detections`. */
export function drawDetections(photo: tf.Tensor3D, detections: Detection[]): tf.Tensor3D {
  const [height, width] = photo.shape;
  const pixels = Int32Array.from(photo.dataSync());
  const fillRect: FillRect = (left, top, rectWidth, rectHeight, color) => {
    for (let y = Math.max(top, 0); y < Math.min(top + rectHeight, height); y++) {
      for (let x = Math.max(left, 0); x < Math.min(left + rectWidth, width); x++)
        pixels.set(color, 3 * (y * width + x));
    }
  };
  const lineWidth = Math.ceil(Math.max(width, height) / 500);
  detections.forEach((detection, i) => {
    const scales = [width, height, width, height];
    const [left, top, right, bottom] = detection.box.map((coordinate, axis) =>
      Math.round(Math.min(Math.max(coordinate, 0), 1) * scales[axis]),
    );
    const color = COLORS[i % COLORS.length];
    for (const x of [left, right - lineWidth]) fillRect(x, top, lineWidth, bottom - top, color);
    for (const y of [top, bottom - lineWidth]) fillRect(left, y, right - left, lineWidth, color);
    drawLabel(
      (x, y, rectWidth, rectHeight, fillColor) =>
        fillRect(left + x * lineWidth, top + y * lineWidth, rectWidth * lineWidth, rectHeight * lineWidth, fillColor),
      formatDetection(detection),
      color,
    );
  });
  return tf.tensor3d(pixels, photo.shape);
}

function drawLabel(fillRect: FillRect, text: string, background: number[]): void {
  const columns = [...text].flatMap((letter) => {
    const start = font.lookup.indexOf(letter) * font.width;
    return [...font.fontData.slice(start, start + font.width), 0];
  });
  fillRect(0, 0, columns.length + 3, font.height + 4, background);
  columns.forEach((bits, x) => {
    for (let y = 0; y < font.height; y++) if ((bits >> y) & 1) fillRect(x + 2, y + 2, 1, 1, BLACK);
  });
}
