// The IO handler for models that are served over HTTP.
import { io } from '@tensorflow/tfjs';
import { withWeightData } from './weight-chunks';

/**
 * Returns an IO handler for the URL `path`. `weightPathPrefix` is the base URL of the weights, by default that of
 * `path`.
 */
export function nodeHTTPRequest(path: string, requestInit?: RequestInit, weightPathPrefix?: string): io.IOHandler {
  const handler = io.http(path, { requestInit, weightPathPrefix });
  const upload = handler.save!.bind(handler);
  // TF.js's handler uploads `weightData` unchecked, and omits weights that are streamed.
  handler.save = async (artifacts) => upload(await withWeightData(artifacts));
  return handler;
}

/** Returns the handler for an `http://` or `https://` URL, and null for any other `url`. */
export function nodeHTTPRequestRouter(url: string | string[]): io.IOHandler {
  return typeof url === 'string' && io.isHTTPScheme(url) ? nodeHTTPRequest(url) : null!;
}
