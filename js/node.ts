import { decodeBmp, decodeGif, decodeImage, decodeJpeg, decodePng } from './node/decode';
import { encodeJpeg, encodePng } from './node/encode';
import { getMetaGraphsFromSavedModel } from './node/meta-graphs';
import { getNumOfSavedModels, loadSavedModel } from './node/saved-model';
import { tensorBoard } from './node/tensorboard/callback';
import { summaryFileWriter } from './node/tensorboard/writer';

/** Images, TensorBoard and SavedModels, as in tfjs-node. */
export const node = {
  decodeImage,
  decodeBmp,
  decodeGif,
  decodePng,
  decodeJpeg,
  encodeJpeg,
  encodePng,
  summaryFileWriter,
  tensorBoard,
  getMetaGraphsFromSavedModel,
  getNumOfSavedModels,
  loadSavedModel,
};
