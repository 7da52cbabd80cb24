// Written by `make questions` from views/core. Do not edit.

export interface PagePiece {
  fileName: string;
  data: Uint8Array<ArrayBuffer>;
  isLast: boolean;
  removed: string;
}

declare module "./source" {
  interface Questions {
    page: [{ redact: boolean | Array<string>; piece: number }, PagePiece];
    summary: [Record<string, never>, import("./source").Summary];
  }
}
