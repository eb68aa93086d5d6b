// Four libraries that are written for tfjs-node, each used as its own documentation shows.
import { dirname, join } from 'node:path';
import type * as HumanPackage from '@vladmandic/human';
import type * as FaceApi from '@vladmandic/face-api';
import type * as tenrec from 'tenrec';

/** A library's output for one photo: numeric values, and the labels derived from them. */
export interface LibraryOutput {
  values: ArrayLike<number>[];
  labels: string[];
}

type AnalyzeImage = (photo: tenrec.Tensor3D) => Promise<LibraryOutput>;

interface Library {
  /** The size of the input photo, as named in `photos.ts`. */
  size: 'medium' | 'small';
  /** Loads the library, and its models from disk, through a project's `require`. */
  load(require: NodeJS.Require): Promise<AnalyzeImage>;
}

const resolveModelDirectory = (require: NodeJS.Require, name: string, directory: string) =>
  join(dirname(require.resolve(name)), '..', directory);

async function loadFaceApi(require: NodeJS.Require): Promise<AnalyzeImage> {
  const faceapi = require('@vladmandic/face-api') as typeof FaceApi;
  const { ssdMobilenetv1, faceLandmark68Net, faceExpressionNet, ageGenderNet, faceRecognitionNet } = faceapi.nets;
  for (const net of [ssdMobilenetv1, faceLandmark68Net, faceExpressionNet, ageGenderNet, faceRecognitionNet]) {
    await net.loadFromDisk(resolveModelDirectory(require, '@vladmandic/face-api', 'model'));
  }
  return async (photo) => {
    const task = faceapi.detectAllFaces(photo as unknown as FaceApi.TNetInput).withFaceLandmarks();
    const faces = await task.withFaceExpressions().withAgeAndGender().withFaceDescriptors();
    faces.sort((a, b) => a.detection.box.x - b.detection.box.x);
    return {
      values: faces.flatMap(({ detection, landmarks, age, descriptor }) => [
        [detection.score],
        landmarks.positions.flatMap(({ x, y }) => [x, y]),
        [age],
        descriptor,
      ]),
      labels: faces.map(({ gender, expressions }) => `${gender} ${expressions.asSortedArray()[0].expression}`),
    };
  };
}

async function loadHuman(require: NodeJS.Require): Promise<AnalyzeImage> {
  const { Human } = require('@vladmandic/human') as typeof HumanPackage;
  const library = new Human({
    modelBasePath: `file://${resolveModelDirectory(require, '@vladmandic/human', 'models')}`,
    // Disables the cache, which would return the previous result for the same photo.
    cacheSensitivity: 0,
    face: { detector: { maxDetected: 5 } },
    // At the default of 0.2 one object's score is so near the threshold that JPEG rounding changes the result.
    object: { enabled: true, minConfidence: 0.25 },
  });
  await library.load();
  return async (photo) => {
    const { face, body, hand, object, error } = await library.detect(photo);
    if (error) throw new Error(error);
    return {
      values: [
        ...face.flatMap(({ meshRaw, embedding }) => [meshRaw.flat() as number[], embedding ?? []]),
        ...body.map(({ keypoints }) => keypoints.flatMap(({ positionRaw }) => positionRaw as number[])),
        ...[...hand, ...object].map(({ boxRaw }) => boxRaw),
      ],
      labels: [`${face.length} faces`, `${body.length} bodies`, ...object.map(({ label }) => label).sort()],
    };
  };
}

interface Nsfw {
  load(
    model: string,
  ): Promise<{ classify(photo: tenrec.Tensor3D): Promise<{ className: string; probability: number }[]> }>;
}

async function loadNsfw(require: NodeJS.Require): Promise<AnalyzeImage> {
  const model = await (require('nsfwjs') as Nsfw).load('MobileNetV2');
  return async (photo) => {
    const classes = await model.classify(photo);
    return { values: [classes.map(({ probability }) => probability)], labels: [classes[0].className] };
  };
}

type Upscaler = new () => {
  ready: Promise<void>;
  upscale(photo: tenrec.Tensor3D, options: object): Promise<tenrec.Tensor3D>;
};

async function loadUpscaler(require: NodeJS.Require): Promise<AnalyzeImage> {
  const library = new (require('upscaler/node') as Upscaler)();
  await library.ready;
  return async (photo) => {
    const upscaled = await library.upscale(photo, { output: 'tensor' });
    const outputs = { values: [await upscaled.data()], labels: [upscaled.shape.join('x')] };
    upscaled.dispose();
    return outputs;
  };
}

export const LIBRARIES: Record<string, Library> = {
  'face-api': { size: 'medium', load: loadFaceApi },
  human: { size: 'medium', load: loadHuman },
  nsfwjs: { size: 'medium', load: loadNsfw },
  upscaler: { size: 'small', load: loadUpscaler },
};

/** Loads the library `name`, and returns a function that runs it on the bytes of an image file. */
export async function loadLibrary(
  name: string,
  require: NodeJS.Require,
): Promise<(file: Uint8Array) => Promise<LibraryOutput>> {
  const tf = require('@tensorflow/tfjs-node') as typeof tenrec;
  const analyze = await LIBRARIES[name].load(require);
  return (file) => {
    const photo = tf.node.decodeImage(file, 3) as tenrec.Tensor3D;
    return analyze(photo).finally(() => photo.dispose());
  };
}
