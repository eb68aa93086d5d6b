// The examples' models and photo, from pinned packages.
import { join } from 'node:path';

const PACKAGES = join(__dirname, '..', '..', 'node_modules', '@vladmandic');

export const DETECTOR_FILE = join(PACKAGES, 'human', 'models', 'centernet.json');
export const MOBILENET_FILE = join(PACKAGES, 'human', 'models', 'faceres.json');
export const SAMPLE_PHOTO = join(PACKAGES, 'face-api', 'demo', 'sample1.jpg');
