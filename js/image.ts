// The module `dist/image` of tfjs-node, which programs import by path.
export { decodeBmp, decodeGif, decodeImage, decodeJpeg, decodePng } from './node/decode';
export { encodeJpeg, encodePng } from './node/encode';
export { getImageType, ImageType } from './node/image-type';
