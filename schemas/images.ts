// Images inside text, as data URLs. SVG is not among them: no model takes it, and it can hold a script.

const IMAGE = /data:image\/(?:png|jpe?g|gif|webp);base64,[A-Za-z\d+/]+={0,2}/g;

/** How a data URL starts, or the bare base64 of a PNG, JPEG, GIF, WebP, WAV or PDF file. */
export const ENCODED_MEDIA =
  /data:(image|audio|video|application)\/[\w.+-]{1,80};base64,[\w+/]{8}|(?<![\w+/])(iVBORw0KGgo|\/9j\/|R0lGOD|UklGR|JVBERi0)[\w+/]{32}/;

/** Some encoders break their lines, and JSON escapes those breaks. */
const MORE_LINES = String.raw`(?:(?:\r?\n|(?:\\+r)?\\+n)[\w+/]{60,}={0,2})`;
/** How a stored sample names an image, which previews and searches do not fetch. */
const STORED = 'data:image/[a-z]{3,4};sha256:[0-9a-f]{64}';
const WHOLE_FILE = new RegExp(
  String.raw`${STORED}|(?:${ENCODED_MEDIA.source})[\w+/]*={0,2}${MORE_LINES}*`,
  'g',
);
const GOES_ON = new RegExp(`^${MORE_LINES}`);

export function replaceImages(text: string, replace: (url: string) => string): string {
  return text.replace(IMAGE, (url, at: number) =>
    // Its first line alone would be a broken image.
    GOES_ON.test(text.slice(at + url.length, at + url.length + 100)) ? url : replace(url),
  );
}

/** Leaves `[image 1]` and so on in their places. An image that stands twice is taken once. */
export function takeImages(whole: string): { text: string; urls: string[] } {
  const numbers = new Map<string, number>();
  const text = replaceImages(whole, (url) => {
    if (!numbers.has(url)) numbers.set(url, numbers.size + 1);
    return `[image ${numbers.get(url)}]`;
  });
  return { text, urls: [...numbers.keys()] };
}

/** Whether a model's server could read an image from this. */
export const isImageUrl = (url: string) => /^https?:\/\//.test(url) || takeImages(url).text === '[image 1]';

/** For a reader that takes only text, to which base64 means nothing and costs much. */
export const withoutMedia = (text: string) => text.replace(WHOLE_FILE, '[an image or a file, not shown]');
