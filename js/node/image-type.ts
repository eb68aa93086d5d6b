// Detects the format of an image file from its signature.

/** The values are those of tfjs-node, which has no WebP. */
export enum ImageType {
  JPEG = 'jpeg',
  PNG = 'png',
  GIF = 'gif',
  BMP = 'BMP',
  WEBP = 'webp',
}

/** Each pattern matches the start of a file in hexadecimal. */
const SIGNATURES: [ImageType, RegExp][] = [
  [ImageType.JPEG, /^ffd8ff/],
  [ImageType.PNG, /^89504e470d0a1a0a/],
  [ImageType.GIF, /^47494638/],
  [ImageType.BMP, /^424d/],
  [ImageType.WEBP, /^52494646.{8}57454250/],
];
const MAX_SIGNATURE_BYTES = 12;

/** Returns the `ImageType` of the file `content`, or throws if it has no supported signature. */
export function getImageType(content: Uint8Array): string {
  const header = Array.from(content.slice(0, MAX_SIGNATURE_BYTES), (byte) => byte.toString(16).padStart(2, '0')).join(
    '',
  );
  const match = SIGNATURES.find(([, pattern]) => pattern.test(header));
  if (match === undefined)
    throw new Error('Expected image (BMP, JPEG, PNG, GIF or WebP), but got unsupported image type');
  return match[0];
}
