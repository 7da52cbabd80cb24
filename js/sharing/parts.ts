/** A page's data lies in script elements, as base64 of gzip. */

function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  // Many times faster than `Uint8Array.from`, which matters at ten megabytes.
  for (let index = 0; index < bytes.length; index++) bytes[index] = letters.charCodeAt(index);
  return bytes;
}

export async function inflate(id: string): Promise<Uint8Array> {
  const packed = new Response(fromBase64(document.getElementById(id)?.textContent ?? ""));
  const stream = packed.body?.pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}
