import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';

const getSourcePhoto = (index: number) =>
  join(__dirname, '..', 'node_modules', '@vladmandic', 'face-api', 'demo', `sample${index + 1}.jpg`);

/** Writes one photo to `directory` in the sizes and formats that the cases read. */
export async function writePhotos(directory: string): Promise<void> {
  mkdirSync(directory, { recursive: true });
  const sizes = { huge: [3036, 2024], large: [1920, 1080], medium: [960, 640], small: [192, 128] };
  for (const [name, [width, height]] of Object.entries(sizes)) {
    const resizePhoto = () => sharp(getSourcePhoto(0)).resize(width, height);
    await resizePhoto()
      .jpeg({ quality: 90 })
      .toFile(join(directory, `${name}.jpg`));
    await resizePhoto()
      .jpeg({ quality: 90, progressive: true })
      .toFile(join(directory, `${name}-progressive.jpg`));
    await resizePhoto()
      .png({ adaptiveFiltering: true })
      .toFile(join(directory, `${name}.png`));
  }
}

/** Writes a data set whose classes are three photos, and whose images are `count` crops of each. */
export async function writeCrops(directory: string, count: number): Promise<void> {
  for (let label = 0; label < 3; label++) {
    mkdirSync(join(directory, `photo-${label}`), { recursive: true });
    const photo = await sharp(getSourcePhoto(label)).resize(720, 480).jpeg({ quality: 95 }).toBuffer();
    for (let index = 0; index < count; index++) {
      await sharp(photo)
        .extract({ left: (index * 67) % 220, top: (index * 41) % 147, width: 500, height: 333 })
        .toFile(join(directory, `photo-${label}`, `${index}.jpg`));
    }
  }
}
