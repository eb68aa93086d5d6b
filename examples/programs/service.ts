// An HTTP service that detects objects in posted images.
//   npx tsx examples/programs/service.ts [PORT]
//   curl --data-binary @photo.jpg http://127.0.0.1:8080
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { buffer } from 'node:stream/consumers';
import * as tf from 'tenrec';
import { detectObjects, resizeToInput } from '../demo/detect';
import { DETECTOR_FILE } from '../demo/files';

const decodePhoto = (file: Buffer) => tf.node.decodeImage(file, 3, 'int32', false) as tf.Tensor3D;

/** Starts the service on loopback. If `port` is 0, the system assigns one. */
export async function startService(port: number): Promise<Server> {
  const model = await tf.loadGraphModel(`file://${DETECTOR_FILE}`);
  const server = createServer((request, response) => {
    const sendJson = (status: number, body: unknown) =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    buffer(request)
      .then((file) => detectObjects(model, () => resizeToInput(decodePhoto(file))))
      .then((detections) => sendJson(200, detections))
      .catch((error: Error) => sendJson(400, { error: error.message }));
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return server.on('close', () => model.dispose());
}

if (require.main === module) {
  void startService(Number(process.argv[2] ?? 8080)).then((server) => console.log('Listening on', server.address()));
}
