declare module 'oled-font-5x7' {
  /** Each glyph is `width` columns of `fontData`, top pixel in the lowest bit, in the order of `lookup`. */
  const font: { width: number; height: number; fontData: number[]; lookup: string[] };
  export = font;
}
