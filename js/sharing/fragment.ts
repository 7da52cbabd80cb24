/**
 * The state of a page's views as the fragment of its URL: `#v=1&window=[0,500]&2.window=[3,9]`.
 * People keep these links, so any change to the format needs a new version.
 */

const VERSION = "1";

/** Traits of the first view have no number. */
export function fieldOf(view: number, trait: string): string {
  return `${view ? `${view + 1}.` : ""}${trait.replace(/^_/, "")}`;
}

/** JSON by field. Null if this is no state, such as the anchor of a heading. */
export function parseFragment(hash: string): Map<string, string> | null {
  const fields = new Map(new URLSearchParams(hash.replace(/^#/, "")));
  const version = fields.get("v");
  if (version === undefined) return hash.length > 1 ? null : fields;
  if (version !== VERSION) throw new Error(`it has version ${version}, not ${VERSION}`);
  fields.delete("v");
  return fields;
}

export function formatFragment(fields: Map<string, string>): string {
  // All else stays escaped, so that chat programs take the whole text for the link.
  const query = String(new URLSearchParams([["v", VERSION], ...fields]));
  return `#${query.replaceAll("%2C", ",").replaceAll("%3A", ":")}`;
}
