/** A file of locale data as JSON text. */
export function intlData(name: string): string;
/** Finds a zone without regard to case. Both names are empty if there is none. */
export function intlZone(name: string): { name: string; canonical: string };
/** JSON text of a zone's short and long names. */
export function intlZoneNames(locale: string, canonical: string): string;
/** A zone's offset at a Unix time, and the span in which it holds, in seconds. */
export function intlOffset(name: string, seconds: number): [offset: number, from: number, until: number];
