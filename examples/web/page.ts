// The demo page: takes a photo, and shows what the worker reports.
import type { Report } from './worker';

const COLORS = ['#ffc400', '#00dca0', '#ff78aa', '#5abeff', '#c8a0ff'];
/** The maximum height and width; larger photos are scaled down. */
const MAX_IMAGE_SIZE = 1280;
/** The chart ends at this many times the best time, since the slowest backend would dwarf the rest. */
const CHART_SPAN = 6;

const [canvas, fileInput] = [document.querySelector('canvas')!, document.querySelector('input')!];
const [chart, status] = [document.getElementById('chart')!, document.getElementById('status')!];
const context = canvas.getContext('2d')!;
let worker: Worker | undefined;

function drawBoxes(boxes: NonNullable<Report['boxes']>): void {
  const lineWidth = Math.max(canvas.width, canvas.height) / 320;
  Object.assign(context, { lineWidth, font: `600 ${7 * lineWidth}px system-ui, sans-serif`, textBaseline: 'top' });
  boxes.forEach(({ text, box }, index) => {
    const scales = [canvas.width, canvas.height];
    const [left, top, right, bottom] = box.map(
      (coordinate, axis) => Math.min(Math.max(coordinate, 0), 1) * scales[axis % 2],
    );
    context.strokeStyle = context.fillStyle = COLORS[index % COLORS.length];
    context.strokeRect(left, top, right - left, bottom - top);
    context.fillRect(left, top, context.measureText(text).width + 3 * lineWidth, 9 * lineWidth);
    context.fillStyle = 'black';
    context.fillText(text, left + lineWidth, top + lineWidth);
  });
}

function drawChart(reports: Report[]): void {
  const times = reports.flatMap(({ ms }) => ms ?? []);
  const maxMs = Math.min(Math.max(...times), CHART_SPAN * Math.min(...times));
  const rows = reports.map(({ backend, title, ms, failure }) => {
    const row = document.querySelector('template')!.content.firstElementChild!.cloneNode(true) as HTMLElement;
    const [name, time, bar] = row.querySelectorAll('span');
    row.dataset.backend = backend;
    name.textContent = title;
    time.textContent = ms === undefined ? (failure ?? 'running…') : `${Math.round(ms).toLocaleString()} ms`;
    bar.style.width = `${100 * Math.min((ms ?? 0) / maxMs || 0, 1)}%`;
    bar.classList.toggle('cut', (ms ?? 0) > maxMs);
    return row;
  });
  chart.replaceChildren(...rows);
}

async function showPhoto(file: Blob): Promise<void> {
  const photo = await createImageBitmap(file).catch(() => null);
  if (photo === null) return void (status.textContent = 'This browser cannot read that file as an image.');
  const scale = Math.min(1, MAX_IMAGE_SIZE / Math.max(photo.width, photo.height));
  [canvas.width, canvas.height] = [photo.width, photo.height].map((size) => Math.ceil(size * scale));
  context.drawImage(photo, 0, 0, canvas.width, canvas.height);
  status.textContent = 'Detecting…';

  const reports = new Map<string, Report>();
  // The previous worker may still be running a slow backend.
  worker?.terminate();
  worker = new Worker('worker.js', { type: 'module' });
  worker.onerror = ({ message }) => (status.textContent = `The worker failed: ${message}`);
  worker.onmessage = ({ data: report }: MessageEvent<Report>) => {
    drawChart([...reports.set(report.backend, report).values()]);
    if (report.backend !== 'tenrec') return;
    if (report.failure !== undefined) status.textContent = `Tenrec did not run: ${report.failure}`;
    if (report.boxes === undefined) return;
    drawBoxes(report.boxes);
    status.textContent = `Found ${report.boxes.map(({ text }) => text).join(', ') || 'no objects'}.`;
  };
  worker.postMessage(context.getImageData(0, 0, canvas.width, canvas.height));
}

function showFirstFile(files: FileList | null | undefined): void {
  if (files?.length) void showPhoto(files[0]);
}

fileInput.onchange = () => showFirstFile(fileInput.files);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  showFirstFile(event.dataTransfer?.files);
};
void fetch('sample.jpg').then(async (response) => showPhoto(await response.blob()));
